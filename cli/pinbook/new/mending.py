"""A bounded search for packages and releases with which a script works."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from pinbook_shared.console import note
from pinbook_shared.errors import printable
from pinbook_shared.files import discard

from ..channel import Unsolvable
from ..locks import UNSATISFIABLE, ResolveError
from .builds import with_builds
from .import_map import import_map, is_well_known
from .index import Release, day_of, releases_of
from .needs import family, name_of, symptoms_in
from .packages import guess, top_module
from .proving import INSTALLED, UNBUILT, UNRESOLVED, Outcome, Problem
from .settling import YEAR, Plan, Wish, settle

MAX_TRIES = 14
# For a line that a run may never come to.
MAX_UNCERTAIN_TRIES = 4
MAX_MOVED_BYTES = 4_000_000_000
MAX_SUSPECTS = 3
# In series of releases. A date from git is more often too late than too early.
STEPS = (-1, 1, -2, 2, -4, 4, -8)
MISSING = re.compile(r"No module named '?([\w.]+)")
ASKS_FOR = re.compile(
    r"(?:pip3? install(?: -+\w+)*|optional dependency|[Pp]lease install|requires(?: the)?)"
    r" [`'\"]?([\w-]+)"
)
BLAMED = re.compile(r"(?:module|from|No module named) '(\w+)")
WORDS = re.compile(r"[\w.-]*\w")
NO_HINTS = "the day's releases, not those that its author names"
IN_PACKAGE = re.compile(r"site-packages/(\w+)")


@dataclass(frozen=True)
class Try:
    wish: Wish
    plan: Plan | None
    outcome: Outcome


@dataclass
class Search:
    check: Callable[[Plan], Outcome]
    accepts_guess: Callable[[str], bool]
    tries: int = 0
    tries_other_releases: bool = True
    moved_bytes: int = 0
    _seen: dict[str, Try] = field(default_factory=dict)

    def best_for(self, wish: Wish, first: Try | None = None) -> Try:
        """Only the venv of the best try is kept."""
        best = None
        try:
            best = self._with_sure_cures(first or self._try(wish))
            while best.outcome.problems and (better := self._better_than(best)):
                best = better
            return best
        finally:
            kept = {each.outcome.venv for each in (best, first) if each}
            for venv in {each.outcome.venv for each in self._seen.values()} - kept:
                if venv:
                    discard(venv)

    def _better_than(self, best: Try) -> Try | None:
        causes = {problem.cause: problem for problem in reversed(best.outcome.problems)}
        for problem in reversed(causes.values()):
            most = MAX_TRIES if problem.is_certain else MAX_UNCERTAIN_TRIES
            for wish in self._ideas(best, problem):
                if self.tries >= most:
                    break
                tried = self._with_sure_cures(self._try(wish))
                if tried.outcome.score > best.outcome.score or _stops_elsewhere(tried, best):
                    return tried
        return None

    def _try(self, wish: Wish) -> Try:
        if self.tries:
            note(printable(f"Trying {wish.changes[-1]}"))
        self.tries += 1
        try:
            plan = settle(wish)
        except ResolveError as error:
            if UNSATISFIABLE not in str(error) and not UNBUILT.search(str(error)):
                raise  # The index did not answer, and no other release would mend that.
            problem = Problem(str(error).partition("\n\nhint:")[0])
            return Try(wish, None, Outcome(UNRESOLVED, [problem]))
        key = repr((plan.versions, plan.script.python, plan.script.system))
        key += repr(plan.script.build_requirements)
        if key not in self._seen:
            plan = replace(plan, script=with_builds(plan.script, plan.versions))
            try:
                self._seen[key] = Try(wish, plan, self.check(plan))
            except Unsolvable as error:
                return Try(wish, None, Outcome(UNRESOLVED, [Problem(str(error))]))
        return self._seen[key]

    def _with_sure_cures(self, tried: Try) -> Try:
        """Add what the errors themselves ask for, as long as that changes them."""
        while self.tries < MAX_TRIES:
            wish = tried.wish
            for problem in tried.outcome.problems:
                wish = self._cure(wish, tried.plan, problem)
            if wish.script == tried.wish.script:
                break
            cured = self._try(wish)
            before, after = ({x.cause for x in each.outcome.problems} for each in (tried, cured))
            if cured.outcome.score[:2] < tried.outcome.score[:2] or before <= after:
                break
            tried = cured
        return tried

    def _cure(self, wish: Wish, plan: Plan | None, problem: Problem) -> Wish:
        why = problem.cause.partition("\n")[0][:160]
        script, versions = wish.script, plan.versions if plan else {}
        missing = [top_module(name) for name in MISSING.findall(problem.text)]
        if plan and UNBUILT.search(problem.text) and problem.use is None:
            tools = {import_map()[name] for name in missing if is_well_known(name)} - {"torch"}
            if tools := tools - set(script.build_requirements):
                more = sorted({*script.build_requirements, *tools})
                return wish.changed(f"{', '.join(tools)}, to build with", build_requirements=more)
            return wish
        for symptom in symptoms_in(problem.cause):
            adds = [x for x in symptom.adds if name_of(x) not in wish.kept | wish.refused]
            system = sorted({*script.system, *symptom.system} - wish.refused)
            if set(adds) - set(script.requirements) or system != sorted(script.system):
                change = f"{', '.join([*adds, *symptom.system])}, for {why}"
                return _without_hints(wish, adds).changed(change, adds, system=system)
        asked = [name.replace("-", "_").lower() for name in ASKS_FOR.findall(problem.cause)]
        for module in [*missing[-1:], *filter(is_well_known, asked)]:
            package = import_map().get(module)
            name = family(package or module)
            if name in {
                *map(family, [*versions, *map(name_of, script.requirements)]),
                *wish.refused,
            }:
                continue
            if not package and (found := guess(module, wish.day)) and self.accepts_guess(found):
                package, why = found, f"{why} (a guess)"
            if package:
                package = "opencv-python-headless" if package == "opencv-python" else package
                return wish.changed(f"{package}, for {why}", [package])
        return wish

    def _ideas(self, best: Try, problem: Problem) -> Iterator[Wish]:
        wish = best.wish
        if best.plan is None or best.outcome.stage < INSTALLED:
            yield from _ideas_to_install(wish, problem.text)
            return
        if not self.tries_other_releases:
            return
        suspects = _suspects(problem, best.plan.versions)[:MAX_SUSPECTS]
        if suspects and wish.hints:
            yield _without_hints(wish).changed(NO_HINTS)
        why = problem.cause.partition("\n")[0][:160]
        movable = [name for name in suspects if name not in wish.kept]
        for number, (turn, name) in enumerate(itertools.product(range(len(STEPS)), movable)):
            if number == 2 * len(movable) and wish.authors_python and wish.pythons[1:]:
                other = replace(wish, pythons=wish.pythons[1:], authors_python=None)
                yield other.changed(f"Python {other.pythons[0]}, for {why}")
            version = Version(best.plan.versions[name])
            release = _series_away(name, version, _steps(name, version, wish)[turn], wish)
            if release and self.moved_bytes + release.size <= MAX_MOVED_BYTES:
                self.moved_bytes += release.size
                pin = f"{name}=={release.version}"
                yield _without_hints(wish, [pin]).changed(f"{pin}, for {why}", [pin])


def _without_hints(wish: Wish, about: list[str] | None = None) -> Wish:
    names = set(map(name_of, about or []))
    kept = [x for x in wish.hints if about is not None and x.requirement.name not in names]
    return replace(wish, hints=tuple(kept))


def _stops_elsewhere(tried: Try, best: Try) -> bool:
    """Two packages may each keep the rest from being installed."""
    if max(tried.outcome.stage, best.outcome.stage) >= INSTALLED:
        return False
    before, after = (each.outcome.problems[0].text for each in (best, tried))
    return bool(_named(best.wish, before) - set(WORDS.findall(after)))


def _named(wish: Wish, error: str) -> set[str]:
    unbuilt = {name for name, _ in UNBUILT.findall(error)[:1]}
    return unbuilt or {*map(name_of, wish.script.requirements)} & {*WORDS.findall(error)}


def _ideas_to_install(wish: Wish, error: str) -> Iterator[Wish]:
    def moved(name: str, version: str, releases: list[Release]) -> Iterator[Wish]:
        for pin in (f"{name}=={release.version}" for release in releases):
            yield _without_hints(wish, [pin]).changed(f"{pin}, as {version} does not build", [pin])

    unbuilt = [found for found in UNBUILT.findall(error)[:1] if found[0] not in wish.kept]
    for name, version in unbuilt:
        wheels = [x for x in releases_of(name) if x.is_wheel and not x.is_yanked]
        wheels = [x for x in wheels if x.pythons & set(wish.pythons[:2])]
        wheels.sort(key=lambda x: (x.version < Version(version), abs(x.day - wish.day)))
        yield from moved(name, version, wheels[:1])
    if wish.hints:
        yield _without_hints(wish).changed(NO_HINTS)
    for program in wish.script.system if "could not be pinned" in error else ():
        others = [other for other in wish.script.system if other != program]
        without = replace(wish, refused=wish.refused | {program})
        yield without.changed(f"no {program}: conda-forge lacks one that fits", system=others)
    named = _named(wish, error) - wish.kept
    for text in (text for text in wish.script.requirements if name_of(text) in named):
        name = name_of(text)
        if Requirement(text).specifier:
            yield wish.changed(f"{name} in place of {text}, which does not install", [name])
        if name in wish.uncertain:
            others = [other for other in wish.script.requirements if other != text]
            change = f"no {name}: it does not install, and a run may not need it"
            yield wish.changed(change, requirements=others)
    for name, version in unbuilt:
        usable = [release for release in releases_of(name) if not release.is_yanked]
        earlier = [release for release in usable if release.version < Version(version)]
        later = [release for release in usable if release.version > Version(version)]
        yield from moved(name, version, later[:1] + earlier[-1:])


def _suspects(problem: Problem, versions: dict[str, str]) -> list[str]:
    """What the error names, then the packages that it passed through, from the innermost."""
    modules = [*BLAMED.findall(problem.cause), *reversed(IN_PACKAGE.findall(problem.text))]
    modules += [problem.use.top] if problem.use else []
    locked = {family(name): name for name in versions}
    families = (family(import_map().get(module) or canonicalize_name(module)) for module in modules)
    return list(dict.fromkeys(locked[name] for name in families if name in locked))


def _steps(name: str, version: Version, wish: Wish) -> Sequence[int]:
    """A release from long before the day is more likely too old than too new."""
    own = day_of(name, version, wish.day)
    return sorted(STEPS, key=lambda step: step < 0) if wish.day - own > YEAR else STEPS


def _series_away(name: str, version: Version, step: int, wish: Wish) -> Release | None:
    """The last release of the series that lies so many steps from this version's."""
    usable = [x for x in releases_of(name) if x.pythons & set(wish.pythons) and not x.is_yanked]
    last = {release.series: release for release in usable}
    others = [
        x
        for x in last.values()
        if (x.version > version if step > 0 else x.series < version.release[:2])
    ]
    others = others if step > 0 else others[::-1]
    return others[abs(step) - 1] if abs(step) <= len(others) else None
