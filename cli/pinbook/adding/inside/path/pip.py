"""Answers `pip` and `%pip`. The real one runs in the layer, and removes nothing outside that."""

import os
import subprocess
import sys
import venv
from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path

# Settings of the host's that would send a package elsewhere.
ELSEWHERE = ("PIP_PREFIX", "PIP_ROOT", "PIP_TARGET", "PIP_PYTHON", "PIP_CONFIG_FILE")


def main(arguments: Sequence[str]) -> int:
    layer = Path(os.environ["PINBOOK_LAYER"])
    own_site = os.environ["PINBOOK_LAYER_SITES"].rpartition(os.pathsep)[2]
    below = [path for path in sys.path if path.endswith("site-packages") and path != own_site]
    if not (layer / "pyvenv.cfg").exists():
        venv.create(layer, symlinks=True)
        # With this file there, `pip config set` writes to it and not to the user's.
        (layer / "pip.conf").write_text("[global]\nuser = no\ntarget =\nprefix =\nroot =\n")
    Path(own_site, "below.pth").write_text(f"import sys; sys.path += {below!a}\n")
    locked = {each.name: each.version for each in distributions(path=below)}
    (layer / "locked.txt").write_text("".join(f"{x}=={locked[x]}\n" for x in locked))

    words = [word for word in arguments if word != "--user"]
    if "install" in words:
        words += [f"--constraint={layer / 'locked.txt'}", "--no-warn-conflicts"]
        words += ["--no-warn-script-location", "--root-user-action=ignore"]
    variables = {name: value for name, value in os.environ.items() if name not in ELSEWHERE}
    variables.update(PIP_USER="no", PIP_NO_CACHE_DIR="1", PIP_DISABLE_PIP_VERSION_CHECK="1")
    del variables["PYTHONPATH"]
    runner = Path(os.environ["PINBOOK_PIP"], "__pip-runner__.py")
    return subprocess.call([layer / "bin" / "python", runner, *words], env=variables)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
