"""Run a command in the script's environment: `python -m pinbook_shared.script COMMAND...`."""

import os
import sys

from .environment import script_variables

if __name__ == "__main__":
    try:
        os.execvpe(sys.argv[1], sys.argv[1:], script_variables())
    except OSError as error:
        print(f"Error: cannot run {sys.argv[1]}: {error.strerror}", file=sys.stderr)
        sys.exit(2)
