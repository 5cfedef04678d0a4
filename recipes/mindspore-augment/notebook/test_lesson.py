import numpy as np


def test_the_built_in_resize_differs_from_timms_and_the_port_does_not(lesson):
    assert lesson.value("built_in_error") > 3
    assert lesson.value("ported_error") == 0


def test_every_augmentation_is_pictured_and_changes_the_batch(lesson):
    cells = ["loader", "crop", "jitter", "policies", "erasing", "repair", "try"]
    pictures = [picture for cell in cells for picture in lesson.pictures(cell)]
    assert len(set(pictures)) == len(pictures) == 10


def test_the_tutorials_default_mixes_nothing_and_the_repair_does(lesson):
    np.testing.assert_allclose(np.max(lesson.value("unmixed_labels"), axis=1), 0.95, atol=1e-6)
    for name in ("mixed_labels", "cut_labels"):
        assert np.max(lesson.value(name), axis=1).min() < 0.8


def test_the_first_file_alone_lacks_images(lesson):
    assert lesson.value("len(only_first)") < lesson.value("len(everything)") == 6
    assert lesson.value("same")
