import subprocess
import sys

import pytest

from pinbook_shared.bench import measure

MB = 2**20


def python(code):
    return [sys.executable, "-S", "-c", code]


def test_peak_memory_is_the_commands_own_and_not_the_benchmarks():
    ballast = b"1" * (300 * MB)
    measured = measure(python(f"print(len(b'1' * {100 * MB}))"))
    assert measured.stdout == f"{100 * MB}\n"
    assert 100 * MB < measured.peak_bytes < len(ballast) / 2


def test_a_failed_command_raises_and_shows_its_errors(capsys):
    with pytest.raises(subprocess.CalledProcessError, match="status 1"):
        measure(python("raise SystemExit('the cause')"))
    assert "the cause" in capsys.readouterr().err
