"""Folders, MindRecord files and the cache."""

import os
import shutil

import numpy as np
import pytest
from pictures import encoded, epoch, picture, write_classes, write_real_world_folder

from mindspore_augment import convert_to_mindrecord
from mindspore_augment.images import collection
from mindspore_augment.images.folder import read_folder
from mindspore_augment.images.mindrecord import read_mindrecord
from pinbook_shared.errors import InputError

AUGMENTED = {"is_training": True, "auto_augment": "rand-m9", "mix_up": 0.8}


def assert_same(first, second):
    for a, b in zip(first, second, strict=True):
        np.testing.assert_array_equal(a, b)


def test_stray_files_are_skipped_and_order_is_natural(tmp_path):
    names = write_real_world_folder(tmp_path)
    for stray in ["class2/._x.jpg", "__MACOSX/class2/a.jpg", ".ipynb_checkpoints/a.png", "LICENSE"]:
        (tmp_path / stray).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / stray).write_bytes(b"no image")
    images = read_folder(tmp_path)
    assert list(images.files) == [str(tmp_path / name) for name in names]
    assert images.classes == ["class2", "class10"]
    assert epoch(tmp_path)[1].tolist() == [0] * 4 + [1] * 5


def test_a_class_may_be_called_train(tmp_path):
    assert read_folder(write_classes(tmp_path, {"bus": 1, "train": 1})).classes == ["bus", "train"]


def test_images_deeper_down_belong_to_the_top_folder(tmp_path):
    write_classes(tmp_path, {"n01/images": 2, "n02/images": 1})
    assert epoch(tmp_path)[1].tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("counts", "changes", "message"),
    [
        ({"a": 1, "b": 0}, {}, r"class folder .*b has no images"),
        ({"a": 1, "b": 1}, {"num_classes": 1}, "num_classes is 1, but .* has 2 classes"),
        ({}, {}, "has no class folders"),
        ({"train/a": 1, "val/a": 1}, {}, "not classes: give .*train"),
        ({"train": 1, "test": 1}, {}, "needs a subfolder of images for each class"),
        ({"a": 3}, {"is_training": True}, "has 3 images, but batch_size=4"),
        ({"a": 1, "z": 1}, {"classes": ["a", "b"]}, "of class 'z'"),
        ({"a": 1}, {"data_type": "mindrecord"}, "no MindRecord files"),
    ],
)
def test_bad_folders(tmp_path, counts, changes, message):
    with pytest.raises(InputError, match=message):
        epoch(write_classes(tmp_path, counts), **changes)


def test_an_image_outside_the_classes_and_a_circular_link_are_errors(tmp_path):
    write_classes(tmp_path, {"a": 1})
    (tmp_path / "a" / "again").symlink_to(tmp_path / "a")
    with pytest.raises(InputError, match="again is a link"):
        read_folder(tmp_path)
    (tmp_path / "loose.jpg").touch()
    with pytest.raises(InputError, match=r"loose\.jpg has no class"):
        read_folder(tmp_path)


def test_classes_keeps_the_training_labels_for_a_folder_that_lacks_one(tmp_path):
    write_classes(tmp_path, {"ant": 1, "cat": 1})
    assert epoch(tmp_path, classes=["ant", "bee", "cat"])[1].tolist() == [0, 2]


@pytest.fixture
def records(photos, tmp_path):
    return convert_to_mindrecord(photos, tmp_path / "记录 files", shards=3)


def test_converted_files_give_the_folders_batches(photos, records):
    for root in (records[0].parent, records[0]):
        assert_same(epoch(root, data_type="mindrecord", **AUGMENTED), epoch(photos, **AUGMENTED))
    assert read_mindrecord(records[0]).classes == ["ant", "bee", "cat"]


def test_mindspore_reads_converted_files(photos, records):
    from mindspore.dataset import MindDataset

    rows = MindDataset([str(x) for x in records], num_parallel_workers=1, shuffle=False)
    found = {str(x["file_name"]): x["image"].tobytes() for x in rows.create_dict_iterator(1, True)}
    assert found == {str(x.relative_to(photos)): x.read_bytes() for x in photos.glob("*/*")}


def test_files_from_imagenettomr_are_all_read(tmp_path):
    from mindspore.mindrecord import ImageNetToMR

    # It fills its files 256 images at a time.
    folder = write_classes(tmp_path / "images", {"n01": 150, "n02": 150})
    (tmp_path / "map.txt").write_text("n01 0\nn02 1\n")
    ImageNetToMR(
        str(tmp_path / "map.txt"), str(folder), str(tmp_path / "x.mindrecord"), 3
    ).transform()
    assert len(set(read_mindrecord(tmp_path).files)) > 1
    assert_same(epoch(tmp_path / "x.mindrecord0", data_type="mindrecord"), epoch(folder))


def test_the_last_file_of_a_filewriters_set_is_missed(tmp_path):
    from mindspore.mindrecord import FileWriter

    writer = FileWriter(str(tmp_path / "x.mindrecord"), shard_num=2)
    writer.add_schema({"label": {"type": "int32"}, "image": {"type": "bytes"}})
    writer.write_raw_data([{"label": 0, "image": encoded(picture(8, 8))}] * 4)
    writer.commit()
    assert len(read_mindrecord(tmp_path)) == 4
    for file in tmp_path.glob("*1*"):
        file.unlink()
    with pytest.raises(InputError, match="one of 2 files, and only 1"):
        read_mindrecord(tmp_path)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda x: [file.unlink() for file in x[2].parent.glob("*2*")], "of the set's 23 images"),
        (lambda x: [file.unlink() for file in x[1].parent.glob("*1*")], "number 1 .* is missing"),
        (lambda x: x[0].with_suffix(".mindrecord3").symlink_to("gone"), "mindrecord3.*No such"),
        (lambda x: x[1].unlink(), "mindrecord1.*No such file"),
        (lambda x: x[1].with_suffix(".mindrecord1.db").unlink(), r"mindrecord1\.db is missing"),
        (lambda x: shutil.copy(f"{x[0]}.db", f"{x[2]}.db"), "is not its index"),
        (lambda x: os.truncate(x[1], x[1].stat().st_size - 9), "mindrecord1: it is truncated"),
        (lambda x: x[1].write_bytes(b"rubbish" * 9), "mindrecord1: its header is damaged"),
        (lambda x: x[0].with_name("val.mindrecord").touch(), "several sets"),
    ],
)
def test_an_incomplete_set_of_records_is_an_error(records, harm, message):
    harm(records)
    with pytest.raises(InputError, match=message):
        read_mindrecord(records[0].parent)


def test_a_file_does_not_bring_in_a_numbered_neighbour(records):
    for number, file in enumerate(records):
        for ending in ("", ".db"):
            shutil.move(f"{file}{ending}", file.with_name(f"fold{number}.mindrecord{ending}"))
    with pytest.raises(InputError, match=r"whether fold0\.mindrecord and fold2\.mindrecord"):
        read_mindrecord(records[0].with_name("fold1.mindrecord"))
    assert len(read_mindrecord(records[0].parent)) == 23


def test_a_tilde_is_the_home_folder(photos, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").symlink_to(photos)
    convert_to_mindrecord("~/photos", "~/records")
    epoch("~/records", data_type="mindrecord", cache="~/cache")
    assert {"cache", "records"} <= {path.name for path in tmp_path.iterdir()}


def test_converting_overwrites_nothing(photos, records):
    with pytest.raises(InputError, match="already exists"):
        convert_to_mindrecord(photos, records[0].parent)


def test_the_cache_gives_the_same_batches_without_decoding(photos, tmp_path, monkeypatch):
    expected = epoch(photos, **AUGMENTED)
    assert_same(epoch(photos, cache=tmp_path, **AUGMENTED), expected)
    monkeypatch.setattr(collection, "read_bytes", None)
    assert_same(epoch(photos, cache=tmp_path, **AUGMENTED), expected)


def test_the_cache_follows_a_file_that_keeps_its_size_and_time(tmp_path, monkeypatch):
    folder = write_classes(tmp_path / "images", {"a": 3})
    file = folder / "a" / "x.bmp"
    file.write_bytes(encoded(picture(40, 40, 1), "BMP"))
    before, status = epoch(folder, cache=tmp_path / "cache"), file.stat()
    file.write_bytes(encoded(picture(40, 40, 2), "BMP"))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    expected = epoch(folder)
    assert not np.array_equal(before[0], expected[0])
    assert_same(epoch(folder, cache=tmp_path / "cache"), expected)
    monkeypatch.setattr(collection, "read_bytes", None)
    assert_same(epoch(folder, cache=tmp_path / "cache"), expected)


def test_the_cache_follows_added_files_and_survives_being_cut_short(tmp_path):
    folder = write_classes(tmp_path / "images", {"a": 3})
    epoch(folder, cache=tmp_path / "cache")
    write_classes(folder, {"b": 2}, first_seed=9)
    assert_same(epoch(folder, cache=tmp_path / "cache"), epoch(folder))
    [stored] = tmp_path.glob("cache/*/pixels")
    os.truncate(stored, stored.stat().st_size - 1000)
    assert_same(epoch(folder, cache=tmp_path / "cache"), epoch(folder))


def test_a_damaged_cache_is_made_again(tmp_path):
    folder = write_classes(tmp_path / "images", {"a": 3})
    whole = {"crop_pct": 1, "input_size": 96}
    expected = epoch(folder, cache=tmp_path / "cache", **whole)
    [stored] = tmp_path.glob("cache/*/pixels")
    sound = stored.read_bytes()
    for at in [5000, *range(len(sound) - 32 - 64, len(sound), 8)]:
        stored.write_bytes(sound[:at] + bytes([sound[at] ^ 64]) + sound[at + 1 :])
        assert_same(epoch(folder, cache=tmp_path / "cache", **whole), expected)
        assert stored.read_bytes() == sound


def test_a_damaged_image_leaves_no_cache(tmp_path):
    folder = write_classes(tmp_path / "images", {"a": 3})
    os.truncate(folder / "a" / "2.jpg", 900)
    with pytest.raises(InputError, match=r"2\.jpg"):
        epoch(folder, cache=tmp_path / "cache")
    assert [x.name for x in tmp_path.glob("cache/*/*") if x.name != "lock"] == []
