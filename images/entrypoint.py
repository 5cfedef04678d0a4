"""An image's entry point: options of `run`, or `predict`, `evaluate` or any other command."""

import os
import sys
from pathlib import Path

OUT = Path("/out")


def become_owner_of_out() -> None:
    """A bare `docker run` starts as root, but the results should be the caller's."""
    owner = OUT.stat()
    if os.getuid() == 0 and Path.cwd() == OUT and owner.st_uid != 0:
        try:
            os.setgroups([])
            os.setgid(owner.st_gid)
            os.setuid(owner.st_uid)
        except PermissionError:
            pass  # Capabilities were dropped, so this root has no privilege to give up.


def main(arguments: list[str]) -> None:
    become_owner_of_out()
    if not arguments or arguments[0].startswith("-"):
        arguments = ["run", *arguments]
    if arguments[0] in ("run", "predict", "evaluate"):
        package = os.environ["PINBOOK_RECIPE"].replace("-", "_")
        arguments = ["python", "-m", "pinbook_shared.run", package, *arguments]
        os.environ["PYTHONSAFEPATH"] = "1"
    try:
        os.execvp(arguments[0], arguments)
    except OSError as error:
        print(f"Error: cannot run {arguments[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main(sys.argv[1:])
