"""lesson.ipynb runs, and shows what its text says."""


def test_the_four_methods_run_only_when_they_are_needed(lesson):
    assert lesson.text("methods").splitlines() == [
        "first time: DigitGraphs(1797), {'process': 1, 'files read': 1797}",
        "second time: DigitGraphs(1797), {}",
        "with no files: Put the .mat files in raw/.",
    ]
    assert lesson.value("files_read") == {"Dataset": 1797, "InMemoryDataset": 0}


def test_the_tutorials_faults_happen_and_are_repaired(lesson):
    assert "TypeError" in lesson.text("label-fault")
    assert "UnpicklingError" in lesson.text("load-fault")
    assert lesson.value("wrong_edges") >= 10
    assert lesson.value("unchanged") is True
    assert lesson.value("wrong_after_repair") == 0
    assert len(lesson.pictures()) == 2


def test_the_network_learns_and_the_edit_changes_its_score(lesson):
    assert lesson.value("accuracy") > 0.8
    assert 0.2 < lesson.value("edited_accuracy") < lesson.value("accuracy") - 0.1


def test_no_warning_is_shown(lesson):
    assert not [output for output in lesson.outputs() if output.get("name") == "stderr"]
