import pytest

LAST_LINE = "step 9: train cost -4.4\n"


def test_the_tutorial_snippet_gives_one_quiet_line(headless, snippet):
    done = headless(snippet)
    assert (done.stdout, done.stderr) == ("", LAST_LINE)


@pytest.mark.parametrize("switch", ["True", "1", "true", "yes"])
def test_disabled_draws_and_imports_nothing(headless, snippet, monkeypatch, tmp_path, switch):
    monkeypatch.setenv("DISABLE_PLOT", switch)
    done = headless(
        "import subprocess, sys, threading; subprocess.Popen = None",
        snippet,
        """
        plot_prompt.plot("chart.png")
        assert not {"matplotlib", "PIL", "plotille", "IPython"} & set(sys.modules)
        assert threading.active_count() == 1
        """,
    )
    assert done.stdout + done.stderr == ""
    assert not list(tmp_path.iterdir())


def test_false_does_not_disable(headless, snippet, monkeypatch):
    monkeypatch.setenv("DISABLE_PLOT", "False")
    assert headless(snippet).stderr == LAST_LINE


def test_the_last_state_follows_a_crash(headless, snippet):
    assert headless(snippet, "1 / 0", status=1).stderr.endswith(LAST_LINE)


def test_a_reset_does_not_take_back_what_was_plotted(headless, snippet):
    assert headless(snippet, "plot_prompt.reset()").stderr == LAST_LINE


def test_a_dropped_ploter_is_drawn_and_its_thread_ends(headless, snippet):
    done = headless(
        "from pinbook_shared.plot.screens import Lines; Lines.first_pause = Lines.period = 0.05",
        snippet,
        """
        import threading
        _, thread = threading.enumerate()
        del plot_prompt
        thread.join()
        """,
    )
    assert done.stderr.endswith(LAST_LINE)


def test_plot_returns_while_drawing_is_stuck(headless, snippet):
    done = headless(
        """
        import threading
        from pinbook_shared.plot.screens import Lines

        stuck, go_on, show = threading.Event(), threading.Event(), Lines.show
        Lines.first_pause = 0
        Lines.show = lambda *arguments: (stuck.set(), go_on.wait(), show(*arguments))
        """,
        snippet,
        """
        stuck.wait()
        plot_prompt.append("test cost", 10, 2)
        plot_prompt.plot()
        go_on.set()
        """,
    )
    assert done.stderr.endswith("step 10: train cost -4.4, test cost 2\n")


def test_a_forked_child_draws_its_own_and_leaves_the_parents_alone(headless, snippet, tmp_path):
    done = headless(
        snippet,
        """
        import multiprocessing, warnings
        warnings.simplefilter("ignore", DeprecationWarning)

        def child():
            plot_prompt.append("test cost", 20, 1)
            plot_prompt.plot()
            plot_prompt.plot("child.png")

        plot_prompt.plot("before.png")
        for target in (child, int):
            process = multiprocessing.get_context("fork").Process(target=target)
            process.start()
            process.join()
        plot_prompt.plot("after.png")
        """,
    )
    lines = sorted(done.stderr.splitlines(keepends=True))
    assert lines == ["step 20: train cost -4.4, test cost 1\n", LAST_LINE]
    before, child, after = (
        (tmp_path / f"{x}.png").read_bytes() for x in ("before", "child", "after")
    )
    assert before == after != child


def test_saving_is_quiet_and_imports_no_library_here(headless, monkeypatch, tmp_path):
    monkeypatch.setenv("MPLCONFIGDIR", "/dev/null/unwritable")
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\n")
    done = headless("""
        import sys
        from pinbook_shared.plot import Ploter
        Ploter("损失 \\U0001f9ea \\udcff").plot("chart.png")
        assert not {"matplotlib", "numpy", "rich"} & set(sys.modules)
    """)
    assert done.stdout + done.stderr == ""
    assert (tmp_path / "chart.png").exists()
