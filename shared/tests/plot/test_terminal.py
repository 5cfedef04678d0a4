import os
import signal
import subprocess

import numpy as np
import pytest
from rich.cells import cell_len
from rich.text import Text

from pinbook_shared.plot.drawing import text_chart
from pinbook_shared.plot.drawing.panels import Curve


@pytest.mark.parametrize("size", [(80, 24), None], ids=["sized", "unsized"])
def test_the_tutorial_snippet_leaves_one_chart(terminal, snippet, size):
    shown = terminal(snippet, size=size)
    assert shown.finish() == 0
    assert shown.text.count("train cost -4.4") == 1
    assert shown.has_dots
    assert shown.is_released


def test_the_chart_is_live_and_other_output_is_kept(terminal, snippet):
    shown = terminal(
        snippet,
        """
        import os, sys
        input()
        for number in range(60):
            print("python", number, flush=True)
            os.write(2, b"native %d\\n" % number)
        sys.stderr.write("\\rmy bar 10%\\rmy bar 20%")
        sys.stderr.flush()
        plot_prompt.append("test cost", 10, 7)
        plot_prompt.plot()
        input()
        """,
    )
    shown.wait_for("train cost -4.4")
    shown.press_enter()
    shown.wait_for("test cost 7")
    assert "my bar 20%" in shown.lines
    shown.resize(50, 30)
    shown.press_enter()
    assert shown.finish() == 0
    printed = [line for line in shown.lines if line.startswith(("python", "native"))]
    assert printed == [f"{how} {number}" for number in range(60) for how in ("python", "native")]
    assert shown.text.count("test cost 7") == 1


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_terminal_is_given_back(terminal, snippet, ending):
    shown = terminal(
        "import signal, time; signal.signal(signal.SIGINT, signal.default_int_handler)",
        snippet,
        "time.sleep(300)",
    )
    shown.wait_for("train cost -4.4")
    assert not shown.is_released
    # Ctrl-C reaches the whole group; the out-of-memory killer, one process.
    (os.killpg if ending == signal.SIGINT else os.kill)(shown.process.pid, ending)
    assert shown.finish() == -ending
    assert shown.is_released
    assert shown.text.count("train cost -4.4") == 1
    if ending == signal.SIGINT:
        assert shown.text.index("KeyboardInterrupt") < shown.text.index("train cost -4.4")


def test_two_charts_share_the_terminal_and_stdout_stays_clean(terminal, snippet):
    shown = terminal(
        snippet,
        """
        other = Ploter("准确率 [bold] \\x1b[2J")
        other.append("准确率 [bold] \\x1b[2J", 0, 0.5)
        other.plot()
        print("result")
        input()
        """,
        stdout=subprocess.PIPE,
    )
    shown.wait_until(lambda: "train cost -4.4" in shown.text and "[bold]  [2J 0.5" in shown.text)
    shown.press_enter()
    assert shown.finish() == 0
    assert shown.process.communicate()[0] == b"result\n"


def test_a_dumb_terminal_gets_lines(terminal, snippet, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    shown = terminal(snippet)
    assert shown.finish() == 0
    assert shown.text.strip() == "step 9: train cost -4.4"


def test_a_failure_to_draw_does_not_stop_training(terminal, snippet):
    shown = terminal("import sys; sys.executable = '/nowhere'", snippet)
    assert shown.finish() == 0
    assert "Cannot draw the live chart" in shown.text
    assert "step 9: train cost -4.4" in shown.text


def curve(title, values):
    made = Curve(title, "")
    made.extend(np.arange(len(values), dtype=float), np.asarray(values, dtype=float))
    return made


def test_a_spike_and_a_gap_show():
    values = np.zeros(100_000)
    values[25_001], values[75_001] = 9, np.nan
    _, top, *_, ruler = text_chart.render([[curve("loss", values)]], None, 88, 10)
    label, dots = Text.from_ansi(top).plain.split("┤")
    assert label.strip() == "9"
    assert len(dots) - len(dots.lstrip("\u2800")) == pytest.approx(20, abs=1)
    assert ruler.index("×") - len(label) - 1 == pytest.approx(60, abs=1)


def test_the_ends_of_a_narrow_axis_differ():
    _, top, *_, bottom, _ = text_chart.render([[curve("accuracy", [0.9991, 0.9994])]], None, 40, 8)
    assert [line.split("┤")[0] for line in (top, bottom)] == ["0.9994", "0.9991"]


@pytest.mark.parametrize("seed", range(60))
def test_any_chart_fits_any_terminal(seed):
    random = np.random.default_rng(seed)
    numbers = [0, 1, -1e-7, -1e308, 1e308, np.nan, np.inf]
    panels = [
        [
            curve("损失 a" * random.integers(12), random.choice(numbers, random.integers(5)))
            for _ in range(random.integers(1, 9))
        ]
        for _ in range(random.integers(6))
    ]
    width, height = int(random.integers(1, 160)), int(random.integers(1, 15))
    lines = text_chart.render(panels, ("训练", 3, 10, "3/10, 0:00:01"), width, height)
    assert 1 <= len(lines) <= height
    assert max(cell_len(Text.from_ansi(line).plain) for line in lines) <= width
