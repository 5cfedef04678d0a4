"""Start a command with the layers in sight, and with our installers before the host's."""

import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

REFUSED = ("uv", "conda", "mamba", "micromamba")


def main(command: list[str]) -> None:
    own = Path(os.environ["PINBOOK_LAYER"])
    layers = [Path(name) for name in filter(None, [os.environ.get("PINBOOK_WITH_LAYER"), str(own)])]
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    sites = [layer / "lib" / f"python{version}" / "site-packages" for layer in layers]
    sites[-1].mkdir(parents=True, exist_ok=True)  # Python remembers a folder that was missing.

    pip = f'exec {shlex.quote(sys.executable)} -m pip "$@"'
    scripts = dict.fromkeys(["pip", "pip3", f"pip{version}"], pip)
    for name in REFUSED:
        scripts[name] = (
            f"echo 'pinbook: {name} would change the host or the lock. Use pip' >&2; exit 2"
        )
    (own / "installers").mkdir()
    for name, line in scripts.items():
        (own / "installers" / name).write_text(f"#!/bin/sh\n{line}\n")
        (own / "installers" / name).chmod(0o755)

    locked_programs = Path(shutil.which("python") or sys.executable).parent
    programs = [own / "installers", locked_programs, *(layer / "bin" for layer in layers)]
    for name, folders in [("PATH", programs), ("PYTHONPATH", [Path(__file__).with_name("path")])]:
        os.environ[name] = os.pathsep.join([*map(str, folders), os.environ[name]])
    os.environ["PINBOOK_LAYER_SITES"] = os.pathsep.join(map(str, sites))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and so would the command.
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"Error: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main(sys.argv[1:])
