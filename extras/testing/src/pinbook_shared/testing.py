"""The pytest plug-in of `pinbook suite`. Tests run on the CPU, except those that need the card."""

import os
import re

import pytest

from .devices import find_cards
from .errors import InputError
from .manifest import DEFAULT_VARIANT


def without_missing_driver(stderr: str) -> str:
    """With no card, a framework's CUDA build rightly warns that it finds no driver."""
    return re.sub(r".*libcuda\.so\.1: cannot open.*\n+", "", stderr)


def pytest_configure(config: pytest.Config) -> None:
    for marker in [
        "needs_device: runs with PINBOOK_DEVICE set to the card",
        "upstream_fault(patch): asserts the fault that a patch in compat.py corrects, for `drift`",
    ]:
        config.addinivalue_line("markers", marker)


@pytest.fixture(autouse=True)
def _on_the_card(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    if not request.node.get_closest_marker("needs_device"):
        return
    variant = os.environ.get("PINBOOK_VARIANT", DEFAULT_VARIANT)
    if variant == DEFAULT_VARIANT:
        pytest.skip("the cpu variant has no card")
    try:
        find_cards(variant)
    except InputError as error:
        give_up = pytest.fail if os.environ.get("PINBOOK_REQUIRE_DEVICE") == "1" else pytest.skip
        give_up(str(error).partition(". `")[0])
    monkeypatch.setenv("PINBOOK_DEVICE", variant)
