from PIL import Image

from pinbook_shared.run.view import RunView

RUN = """
    import os, sys
    from pathlib import Path
    from pinbook_shared.run.view import RunView

    os.dup2(2, 1)  # As the runner does.
    view = RunView([{"step": 1, "train_loss": None}])
    with view.progress(10, 1, "training") as advance:
        for step in range(2, 11):
            advance()
            view.log(step, {"train_loss": 1 / step, "validation_accuracy": step / 20})
            if step == 5 and sys.stdin.isatty() and sys.stderr.isatty():
                input()
    view.save(Path("curves.png"))
    view.close()
    print("results")
"""


def test_a_terminal_shows_the_panels_with_the_bar(terminal, tmp_path):
    shown = terminal(RUN)
    shown.wait_until(lambda: "5/10" in shown.text and "validation_accuracy 0.25" in shown.text)
    assert shown.has_dots
    shown.press_enter()
    assert shown.finish() == 0
    legend, *_, bar, results = filter(None, shown.lines)
    assert legend.split() == ["━", "train_loss", "0.1", "━", "validation_accuracy", "0.5"]
    assert bar.startswith("training ━━━")
    assert "10/10" in bar
    assert results == "results"
    assert (tmp_path / "curves.png").exists()


def test_a_pipe_gets_quiet_lines(headless, tmp_path):
    *_, line, results = headless(RUN).stderr.splitlines()
    assert line.startswith("training 10/10, ")
    assert line.endswith(" | step 10: train_loss 0.1, validation_accuracy 0.5")
    assert results == "results"
    assert (tmp_path / "curves.png").exists()


def test_disabled_keeps_the_lines_and_draws_nothing(headless, tmp_path, monkeypatch):
    monkeypatch.setenv("DISABLE_PLOT", "1")
    assert "step 10" in headless("import subprocess; subprocess.Popen = None", RUN).stderr
    assert not list(tmp_path.iterdir())


def test_a_failure_to_draw_is_told_and_does_not_end_the_run(headless):
    told = headless("import sys; sys.executable = '/nowhere'", RUN).stderr
    assert "Cannot draw curves.png" in told
    assert told.endswith("results\n")


def saved(path, history, logged=()):
    view = RunView(history)
    for row in logged:
        view.log(row["step"], {"loss": row["loss"]})
    view.save(path)
    view.close()
    return path.read_bytes()


def test_one_panel_for_each_metric(tmp_path):
    def width(*metrics):
        saved(tmp_path / "curves.png", [{"step": 1, **dict.fromkeys(metrics, 0.5)}])
        with Image.open(tmp_path / "curves.png") as image:
            return image.width

    assert width("train_loss") == width("train_loss", "validation_loss")
    assert width("train_loss") < width("train_loss", "accuracy") < width("a", "b", "c")


def test_a_resumed_run_draws_what_an_unbroken_one_does(tmp_path):
    rows = [{"step": step, "loss": 1 / step} for step in range(1, 9)]
    path = tmp_path / "curves.png"
    assert saved(path, rows[:4], rows[4:]) == saved(path, [], rows) != saved(path, rows[4:])
