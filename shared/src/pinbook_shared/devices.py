"""Which device a run should use, and which cards the machine has. No framework is loaded."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .errors import InputError, unknown
from .manifest import DEFAULT_VARIANT, VARIANTS, Capability, Manifest

VISIBLE_CARDS = {"cuda": "CUDA_VISIBLE_DEVICES", "ascend": "ASCEND_RT_VISIBLE_DEVICES"}
ASCEND_VERSION_FILE = "/usr/local/Ascend/driver/version.info"


@dataclass(frozen=True)
class Cards:
    kind: str
    numbers: list[int]
    """As nvidia-smi lists them, or the N of /dev/davinciN."""
    driver: str | None
    capabilities: dict[int, float] = field(default_factory=dict)
    """Each NVIDIA card's compute capability, where the driver tells it."""


def wanted_device() -> str:
    """PINBOOK_DEVICE, else the environment's variant, else the CPU."""
    wanted = os.environ.get("PINBOOK_DEVICE") or os.environ.get("PINBOOK_VARIANT", DEFAULT_VARIANT)
    if wanted not in VARIANTS:
        raise unknown("PINBOOK_DEVICE", wanted, VARIANTS)
    return wanted


def missing_device(cause: str, kind: str | None = None) -> InputError:
    """The error for a card that is not there: a run never moves to the CPU by itself."""
    return InputError(
        f"no {kind or wanted_device()} device can be used: {cause}. "
        "`pinbook doctor` checks the driver, and `--variant cpu` needs no card"
    )


def driver_path(name: str) -> Path:
    """A device node or a file of the driver, which PINBOOK_DRIVER_ROOT may place elsewhere."""
    return Path(os.environ.get("PINBOOK_DRIVER_ROOT") or "/", name.lstrip("/"))


def find_cards(kind: str) -> Cards:
    """Every card of a kind. Having none is an error that names the cause."""
    return _nvidia_cards() if kind == "cuda" else _ascend_cards()


def card_count(manifest: Manifest | None = None) -> int:
    """How many cards of the wanted kind a framework will see. On the CPU, none."""
    kind = wanted_device()
    if kind == DEFAULT_VARIANT:
        return 0
    found = find_cards(kind)
    visible = os.environ.get(VISIBLE_CARDS[kind], ",".join(map(str, found.numbers)))
    names = [name.strip() for name in visible.split(",") if name and not name.startswith("-")]
    if not names:
        raise missing_device(f"{VISIBLE_CARDS[kind]} hides every card")
    # A library's user has chosen the framework's build, so the recipe's range does not hold there.
    if manifest and (variant := manifest.variants.get(os.environ.get("PINBOOK_VARIANT", ""))):
        chosen = [int(name) if name.isdecimal() else name for name in names]
        if problem := capability_problem(variant.capability, found, chosen):
            raise missing_device(problem)
    return len(names)


def require_device(manifest: Manifest | None = None) -> None:
    """Stop at once if the wanted card is not there, or the recipe has no kernels for it."""
    card_count(manifest)


def capability_problem(
    served: Capability | None, found: Cards, chosen: Sequence[int | str]
) -> str | None:
    """On a card that it has no kernels for, a framework may only warn, and then compute wrongly."""
    unserved = {n: x for n, x in found.capabilities.items() if served and x not in served}
    for number, capability in unserved.items():
        # A card that is chosen by its name may be any of them.
        if number in chosen or len(unserved) == len(found.numbers):
            return (
                f"card {number} has compute capability {capability}, "
                f"and this recipe's framework is built for {served}"
            )
    return None


def _nvidia_cards() -> Cards:
    # Not /dev/nvidiaN: those nodes appear only on first use, and never under WSL2.
    # An old driver refuses the whole query for the field that it does not know.
    for fields in ("index,driver_version,compute_cap", "index,driver_version"):
        answer = _ask_nvidia_smi(fields)
        if rows := re.findall(r"^(\d+), *([\d.]+)(?:, *(\d+\.\d))?", answer, re.MULTILINE):
            capabilities = {int(index): float(known) for index, _, known in rows if known}
            return Cards("cuda", [int(row[0]) for row in rows], rows[0][1], capabilities)
    said = answer.strip().partition("\n")[0].rstrip(".")
    raise missing_device(f"nvidia-smi lists no card ({said or 'it prints nothing'})", "cuda")


def _ask_nvidia_smi(fields: str) -> str:
    query = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, timeout=60)
    except FileNotFoundError:
        hint = " (`docker run` needs `--gpus all`)" if "PINBOOK_IMAGE" in os.environ else ""
        raise missing_device(f"NVIDIA's driver has no nvidia-smi here{hint}", "cuda") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise missing_device(str(error), "cuda") from error
    return answer.stdout + answer.stderr


def _ascend_cards() -> Cards:
    names = (node.name.removeprefix("davinci") for node in driver_path("/dev").glob("davinci*"))
    numbers = sorted(int(name) for name in names if name.isdecimal())
    if not numbers:
        hint = " (`docker run` needs `--device`)" if "PINBOOK_IMAGE" in os.environ else ""
        raise missing_device(f"there is no /dev/davinciN{hint}", "ascend")
    if not driver_path("/dev/davinci_manager").exists():
        raise missing_device("there is no /dev/davinci_manager", "ascend")
    file = driver_path(ASCEND_VERSION_FILE)
    text = file.read_text(errors="replace") if os.access(file, os.R_OK) else ""
    version = re.search(r"^Version=(\S+)", text, re.MULTILINE)
    return Cards("ascend", numbers, version[1] if version else None)
