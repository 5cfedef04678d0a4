"""Bisect from a lock that works to today's releases that do not: by date, package and version."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from functools import partial
from typing import TypeVar

from install import InstallError
from pinbook_shared.console import note

from .releases import PYTHON, Releases
from .report import Break, Change
from .timeline import NoSolution, Timeline

Point = TypeVar("Point")
Trial = Callable[[], Releases]

# More than a stray bad wheel: the index or the disk is at fault.
MOST_FAILED_INSTALLS = 3


def middle_first(points: Sequence[Point]) -> list[Point]:
    """The middle, and others to fall back on where that cannot be resolved or installed."""
    shares = (1 / 2, 1 / 4, 3 / 4, 1 / 8, 7 / 8, 0, 0.999) if points else ()
    return list(dict.fromkeys(points[int(len(points) * share)] for share in shares))


class Search:
    """Moves `good` and `bad` towards each other until no environment lies between them."""

    def __init__(self, timeline: Timeline, error_on: Callable[[Releases], str | None]) -> None:
        """`error_on` runs the failing check, and must remember its answers."""
        self.timeline = timeline
        self.error_on = error_on
        self.good, self.bad = timeline.lock, timeline.on(None)
        self.uninstallable: set[Releases] = set()

    def find(self, check: str) -> Break:
        self._close_in_by_date()
        visited = {self.good, self.bad}
        while trial := self._judge_first(self._mixes(), but=visited):
            visited.add(trial)
        name, *others = self._suspects()
        return Break(
            package=name,
            last_good=self.good.versions[name],
            first_bad=self.bad.versions[name],
            date=self.timeline.release_day(name, self.bad),
            error=self.error_on(self.bad) or "",
            checks=[check],
            together_with=[Change(x, self.good.versions[x], self.bad.versions[x]) for x in others],
            untested=self.timeline.versions_between(name, self.good, self.bad),
        )

    def _close_in_by_date(self) -> None:
        first, last = self.timeline.first_day(), _today()
        if first is None:
            note("The index gives no upload times, so the search goes by package and version.")
            return
        while len(self._suspects()) > 1:
            days = [first + timedelta(n) for n in range(1, (last - first).days)]
            for day in middle_first(days):
                if trial := self._judge_first([partial(self.timeline.on, day)]):
                    first, last = (first, day) if trial is self.bad else (day, last)
                    break
            else:
                return

    def _mixes(self) -> Iterator[Trial]:
        """Halves of what changed, then each change alone, then the releases that one passed by."""
        good, bad, suspects = self.good, self.bad, self._suspects()
        half = len(suspects) // 2
        groups = [suspects[:half], suspects[half:], *([name] for name in suspects)] if half else []
        for group in groups:
            yield partial(self.timeline.mix, good, bad, {x: bad.versions[x] for x in group})
        for version in middle_first(self.timeline.versions_between(suspects[0], good, bad)):
            yield partial(self.timeline.mix, good, bad, {suspects[0]: version})

    def _judge_first(
        self, trials: Iterable[Trial], but: Iterable[Releases] = ()
    ) -> Releases | None:
        """Make the first environment that can be had the new `good` or the new `bad`."""
        for resolve in trials:
            with suppress(NoSolution):
                trial = resolve()
                if trial not in {*but, *self.uninstallable} and self._judge(trial):
                    return trial
        return None

    def _judge(self, trial: Releases) -> bool:
        try:
            error = self.error_on(trial)
        except InstallError:
            self.uninstallable.add(trial)
            if len(self.uninstallable) >= MOST_FAILED_INSTALLS:
                raise
            note("  could not be installed, and is skipped")
            return False
        good, bad = (self.good, trial) if error else (trial, self.bad)
        if not good.changed_in(bad):
            return False
        self.good, self.bad = good, bad
        return True

    def _suspects(self) -> list[str]:
        """Of changes that only come together, the one that the recipe asks for is named first."""
        changed = self.good.changed_in(self.bad)
        return sorted(changed, key=lambda name: (name == PYTHON, name not in self.timeline.direct))


def _today() -> date:
    return datetime.now(timezone.utc).date()
