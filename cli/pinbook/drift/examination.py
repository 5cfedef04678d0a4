"""One recipe, from resolving today's releases to naming those that break it."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timezone
from functools import cache

from packaging.version import Version

from install import InstallError
from pinbook_shared.console import note

from ..project import RecipeFolder
from .checks import QUICK, Checks
from .patches import judge_patches
from .releases import PYTHON, Releases
from .report import Change, Failure, NotTried, Report
from .scratch import Scratch, scratch_for
from .search import Search
from .timeline import Timeline

# A search runs a check about ten times. Past this many, fix what was found and ask again.
MOST_SEARCHES = 3


def examine(recipe: RecipeFolder, timeout: float, newer_python: bool) -> Report:
    report = Report(recipe.name, datetime.now(timezone.utc).date())
    try:
        with scratch_for(recipe, timeout, newer_python) as scratch:
            _try_today(report, scratch)
            _trace_failures(report, scratch)
    except InstallError as error:
        report.problem = str(error)
    if any(failure.verdict == "break" for failure in report.failures):
        report.status = "broken"
    elif not (report.failures or report.problem):
        report.status = "works"
    return report


def _try_today(report: Report, scratch: Scratch) -> None:
    recipe, timeline, checks = scratch.recipe, scratch.timeline, Checks(scratch)
    note(f"{recipe.name}: resolving the newest releases")
    today = timeline.on(None)
    before, after = timeline.lock.versions, today.versions
    names = dict.fromkeys([PYTHON, *timeline.direct, *sorted(before | after)])
    changes = [Change(name, before.get(name), after.get(name)) for name in names]
    report.changes = [change for change in changes if change.before != change.after]
    report.not_tried = _not_tried(timeline, today)

    note(f"{recipe.name}: installing them, then running the tests and quick")
    scratch.move_to(today)
    outcomes = checks.run_tests()
    tests = [outcome for outcome in outcomes if not outcome.patches]
    report.tests = dict(Counter(test.outcome for test in tests).most_common())
    report.failures = [Failure(test.test, test.error) for test in tests if test.outcome == "failed"]
    compat = recipe.path / "src" / recipe.manifest.package / "compat.py"
    report.patches = judge_patches(compat, outcomes)
    error, report.metrics = checks.run_quick()
    report.quick = "failed" if error else "passed"
    if error:
        report.failures.append(Failure(QUICK, error))


def _not_tried(timeline: Timeline, today: Releases) -> list[NotTried]:
    missed = []
    for name, (newest, python) in timeline.newest(None).items():
        tried = today.versions.get(name, newest)
        if Version(tried) >= Version(newest):
            continue
        if Version(python) > Version(today.python):
            reason = f"needs Python {python}"
        elif Version(tried).local:
            reason = "has no CPU build within reach"
        else:
            reason = "has no wheel here or conflicts with the other requirements"
        missed.append(NotTried(name, newest, tried, reason))
    return missed


def _trace_failures(report: Report, scratch: Scratch) -> None:
    if not report.failures:
        return
    note(f"{report.recipe}: trying what failed on the lock")
    for failure, error in _failing_on(scratch.timeline.lock, report.failures, scratch):
        failure.verdict, failure.error = "fails_on_lock", error
    while len(report.breaks) < MOST_SEARCHES:
        waiting = [failure for failure in report.failures if failure.verdict == "not_traced"]
        if not waiting:
            return
        _trace(report, scratch, *waiting)


def _trace(report: Report, scratch: Scratch, failure: Failure, *others: Failure) -> None:
    timeline = scratch.timeline

    @cache
    def error_on(releases: Releases) -> str | None:
        if releases == timeline.lock:
            return None
        note(f"  {_label(releases, timeline)}")
        scratch.move_to(releases)
        error = Checks(scratch).errors([failure.check], stop_early=True).get(failure.check)
        note(f"    fails: {error}" if error else "    passes")
        return error

    note(f"{report.recipe}: looking for the release that breaks {failure.check}")
    if not error_on(timeline.on(None)):
        failure.verdict = "not_repeatable"
        return
    failure.verdict = "break"
    search = Search(timeline, error_on)
    found = search.find(failure.check)
    report.breaks.append(found)
    if others:
        note(f"{report.recipe}: trying the other failures on {found.package} {found.first_bad}")
        for other, _ in _failing_on(search.bad, others, scratch):
            other.verdict = "break"
            found.checks.append(other.check)


def _failing_on(
    releases: Releases, failures: Sequence[Failure], scratch: Scratch
) -> list[tuple[Failure, str]]:
    scratch.move_to(releases)
    errors = Checks(scratch).errors([failure.check for failure in failures])
    return [(failure, errors[failure.check]) for failure in failures if failure.check in errors]


def _label(releases: Releases, timeline: Timeline) -> str:
    moved = [name for name in timeline.lock.changed_in(releases) if name in timeline.direct]
    versions = ", ".join(f"{name} {releases.versions[name]}" for name in moved)
    return f"up to {releases.day or 'today'}, Python {releases.python}: {versions}".rstrip(": ")
