import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import textwrap
import time

import pyte
import pytest

PATIENCE = 120
"""Seconds after which a wait counts as a hang, however loaded the machine is."""


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("DISABLE_PLOT", "NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("PYTHONUTF8", "1")


@pytest.fixture
def snippet():
    """The tutorial's ten steps, with this project's import and values that a test can expect."""
    return textwrap.dedent("""
        from pinbook_shared.plot import Ploter
        import numpy as np

        train_prompt = "train cost"
        test_prompt = "test cost"
        plot_prompt = Ploter(train_prompt, test_prompt)

        for step in range(10):
            plot_prompt.append(title=train_prompt, step=step, value=0.1 - np.float64(0.5) * step)
            plot_prompt.plot()
    """)


def python(*parts):
    return [sys.executable, "-c", "\n".join(map(textwrap.dedent, parts))]


@pytest.fixture
def headless(tmp_path):
    def run(*parts, status=0):
        done = subprocess.run(
            python(*parts), cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=PATIENCE
        )
        assert done.returncode == status, done.stderr
        return done

    return run


class Terminal:
    """A program on a real pseudo-terminal, and an emulator that shows what its user would see."""

    def __init__(self, command, folder, size, stdout):
        self.master, slave = pty.openpty()
        self.screen = pyte.HistoryScreen(80, 24, history=1000)
        self.stream = pyte.ByteStream(self.screen)
        if size:
            self.resize(*size)
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            stdin=slave,
            stdout=stdout or slave,
            stderr=slave,
            start_new_session=True,
        )
        os.close(slave)

    def resize(self, columns, rows):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.screen.resize(rows, columns)

    @property
    def lines(self):
        """The lines that have scrolled away, then those on the screen."""
        past = ["".join(cell.data for cell in row.values()) for row in self.screen.history.top]
        return [line.rstrip() for line in past + self.screen.display]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def has_dots(self):
        return any("\u2801" <= char <= "\u28ff" for char in self.text)

    @property
    def is_released(self):
        return self.screen.margins in (None, (0, self.screen.lines - 1))

    def read(self, seconds):
        """Take in all that is there. False when every writer has gone."""
        while select.select([self.master], [], [], seconds)[0]:
            try:
                data = os.read(self.master, 1 << 16)
            except OSError:
                data = b""
            if not data:
                return False
            self.stream.feed(data)
        return True

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while self.read(0.05) and not condition():
            assert time.monotonic() < deadline, self.text
        assert condition(), self.text

    def wait_for(self, text):
        self.wait_until(lambda: text in self.text)

    def press_enter(self):
        os.write(self.master, b"\n")

    def finish(self):
        self.wait_until(lambda: not self.read(0))
        return self.process.wait(PATIENCE)


@pytest.fixture
def terminal(tmp_path):
    opened = []

    def start(*parts, size=(80, 24), stdout=None):
        opened.append(Terminal(python(*parts), tmp_path, size, stdout))
        return opened[-1]

    yield start
    for each in opened:
        each.process.kill()
        each.process.wait()
        os.close(each.master)
