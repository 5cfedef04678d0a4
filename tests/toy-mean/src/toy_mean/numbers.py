from pathlib import Path

from pinbook_shared.errors import InputError


def read_numbers(path: Path) -> list[float]:
    numbers = [float(word) for word in path.read_text().split()]
    if not numbers:
        raise InputError(f"{path} is empty")
    return numbers
