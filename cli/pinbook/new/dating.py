"""Choose a Python for a date, and find a date whose releases can be had."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta

from packaging.version import Version

from pinbook_shared.console import note

from ..locks import UNSATISFIABLE, ResolveError, ScriptInputs, resolve

# Each version's release, and the day from which the usual libraries all had wheels for it.
PYTHONS = {
    "3.6": (date(2016, 12, 23), date(2016, 12, 23)),
    "3.7": (date(2018, 6, 27), date(2019, 3, 1)),
    "3.8": (date(2019, 10, 14), date(2020, 10, 1)),
    "3.9": (date(2020, 10, 5), date(2021, 10, 1)),
    "3.10": (date(2021, 10, 4), date(2022, 10, 1)),
    "3.11": (date(2022, 10, 24), date(2023, 10, 1)),
    "3.12": (date(2023, 10, 2), date(2024, 10, 1)),
    "3.13": (date(2024, 10, 7), date(2025, 10, 1)),
    "3.14": (date(2025, 10, 7), date(2026, 10, 1)),
}
FIRST_DAY = PYTHONS["3.6"][0]
UNBUILDABLE = "build `"


def pythons_of(day: date, oldest_minor: int = 6) -> list[str]:
    """The best choice first, then those to try where a pinned release has no wheel for it."""
    versions = list(PYTHONS)
    best = max((n for n, name in enumerate(versions) if PYTHONS[name][1] <= day), default=0)
    newer = [name for name in versions[best + 1 :] if PYTHONS[name][0] <= day]
    choices = [versions[best], *newer, *reversed(versions[:best])]
    return [name for name in choices if Version(name).minor >= oldest_minor]


@dataclass
class Releases:
    """The releases of some requirements, on any day."""

    requirements: list[str]
    platform: str
    python: str | None
    """The user's choice, if there is one."""
    oldest_minor: int = 6

    def python_on(self, day: date) -> str | None:
        """A Python for which that day's releases resolve."""
        return next((x for x in self._pythons(day) if not self._problem(x, day)), None)

    def explain(self, day: date) -> str:
        python = self._pythons(day)[0]
        culprits = [each for each in self.requirements if self._problem(python, day, [each])]
        which = ", ".join(culprits) or "these packages together"
        return (
            f"The releases of {day} cannot be had for {which}, on Python {python}:\n"
            f"{self._problem(python, day)}"
        )

    def nearest_day(self, day: date) -> date | None:
        """Going back only takes releases away, so it helps only with one that will not build."""
        note("Looking for the nearest date that resolves")
        ends = [date.today()]
        if UNSATISFIABLE not in (self._problem(self._pythons(day)[0], day) or ""):
            ends.append(min(FIRST_DAY, day))
        found = [nearest(day, end, lambda other: bool(self.python_on(other))) for end in ends]
        return min(filter(None, found), key=lambda other: abs(other - day), default=None)

    def _pythons(self, day: date) -> list[str]:
        return [self.python] if self.python else pythons_of(day, self.oldest_minor)

    def _problem(self, python: str, day: date, only: list[str] | None = None) -> str | None:
        try:
            resolve(ScriptInputs(only or self.requirements, python, str(day), self.platform))
        except ResolveError as error:
            if UNSATISFIABLE not in str(error) and UNBUILDABLE not in str(error):
                raise  # The index did not answer, and no other date would mend that.
            return str(error).partition("\n\nhint:")[0]
        return None


def nearest(start: date, end: date, works: Callable[[date], bool]) -> date | None:
    """The first day from `start` towards `end` that works: by doubling steps, then by halving."""
    span = abs((end - start).days)
    step = timedelta(1 if end > start else -1)
    bad, good = 0, min(1, span)
    while not (good and works(start + good * step)):
        if good == span:
            return None
        bad, good = good, min(2 * good, span)
    while good - bad > 1:
        middle = (bad + good) // 2
        bad, good = (bad, middle) if works(start + middle * step) else (middle, good)
    return start + good * step
