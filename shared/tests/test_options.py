import subprocess
import sys

INTERRUPTED_TWICE = """
import signal
from pinbook_shared.options import Commands

commands = Commands()

@commands.command()
def work():
    try:
        signal.raise_signal(signal.SIGTERM)
    finally:
        signal.raise_signal(signal.SIGINT)
        print("cleaned up")

commands(["work"])
"""


def test_an_interrupt_that_arrives_twice_does_not_stop_the_clean_up():
    ran = subprocess.run([sys.executable, "-c", INTERRUPTED_TWICE], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout, ran.stderr) == (130, "cleaned up\n", "Interrupted.\n")
