"""Numbers as people write them, with a decimal point or a decimal comma."""

import re
import unicodedata

THOUSANDS_MARK = {".": ",", ",": "."}


def _pattern(decimal_mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{THOUSANDS_MARK[decimal_mark]} '’]\d{{3}})+"
    mark = re.escape(decimal_mark)
    return re.compile(rf"[-+]?(?:(?:{grouped}|\d+)(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?")


PATTERNS = {mark: _pattern(mark) for mark in THOUSANDS_MARK}


def parse_number(cell: str, decimal_mark: str) -> float | None:
    """The cell's value, or None. Full-width digits and marks between thousands are understood."""
    text = unicodedata.normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-")
    if not PATTERNS[decimal_mark].fullmatch(text):
        return None
    digits = re.sub(f"[{THOUSANDS_MARK[decimal_mark]} '’]", "", text)
    return float(digits.replace(",", "."))


def looks_like_number(cell: str) -> bool:
    return any(parse_number(cell, mark) is not None for mark in PATTERNS)
