"""From what a script asks for to releases that can be had, each as near its day as may be."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

from msgspec import structs
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from pinbook_shared.manifest import Script

from .. import kernels
from ..locks import UNSATISFIABLE, ResolveError
from .builds import conda_build, conda_releases, resolved
from .evidence import Hint
from .index import Release, day_of, releases_of
from .needs import family, name_of, needs_of

MAX_STEPS = 25
MAX_PYTHONS = 3
# Until Python 3.12 every venv had it, so packages imported it without saying so.
SETUPTOOLS_LEFT_OUT = date(2023, 10, 2)
YEAR = timedelta(365)
# Its makers delete old releases from the index, and the second package must be of its version.
COMPILED_HALVES = {"jaxlib": "jax"}
BLOCKED = re.compile(
    r"`([\w.-]+)` was filtered by|no versions? of ([\w.-]+)|([\w.-]+)[^\s,]* (?:was|were) yanked"
    r"|Wheels are required for `([\w.-]+)`"
)


@dataclass(frozen=True)
class Wish:
    script: Script
    pythons: tuple[str, ...]
    """Those that it may have, the likeliest first."""
    authors_python: str | None = None
    names: frozenset[str] = frozenset()
    """The attributes and submodules that the tutorial uses."""
    hints: tuple[Hint, ...] = ()
    kept: frozenset[str] = frozenset()
    """The user's own pins, which nothing moves."""
    refused: frozenset[str] = frozenset()
    uncertain: frozenset[str] = frozenset()
    changes: tuple[str, ...] = ()

    @property
    def day(self) -> date:
        return date.fromisoformat(self.script.as_of)

    def changed(self, change: str, adds: Iterable[str] = (), **keys: object) -> "Wish":
        """Each of `adds` replaces what was asked of that package. `keys` are the script's."""
        wanted = {name_of(text): Requirement(text) for text in self.script.requirements}
        for new in map(Requirement, adds):
            name = canonicalize_name(new.name)
            new.extras |= wanted.get(name, new).extras
            wanted[name] = new
        keys = {"requirements": sorted(map(str, wanted.values())), **keys}
        script = structs.replace(self.script, **keys)
        return replace(self, script=script, changes=(*self.changes, change))


@dataclass(frozen=True)
class Plan:
    script: Script
    versions: dict[str, str]
    changes: tuple[str, ...]


def settle(wish: Wish) -> Plan:
    """Raises ResolveError, in uv's words, where no move of a package helps."""
    for hint in wish.hints:
        wish = wish.changed(f"{hint.requirement}, as {hint.source} says", [str(hint.requirement)])
    for requirement in map(Requirement, wish.script.requirements):
        name = canonicalize_name(requirement.name)
        if name not in wish.kept and (other := _stand_in(requirement, wish.day)):
            change = f"{other} in place of {requirement}, which the index lacks"
            wish = wish.changed(change, [other])
    errors = []
    for python in sorted(wish.pythons, key=lambda each: _misfit(wish, each))[:MAX_PYTHONS]:
        try:
            return _Settling(wish, python).plan()
        except ResolveError as error:
            if UNSATISFIABLE not in str(error):
                raise
            errors.append(error)
    raise errors[0]


def _available(requirement: Requirement, day: date) -> list[Release]:
    name = canonicalize_name(requirement.name)
    found = releases_of(name, previews=bool(requirement.specifier.prereleases))
    if name in COMPILED_HALVES and not any(release.day <= day for release in found):
        return found + [x for x in conda_releases(name) if x.day > day - YEAR / 4]
    return found


def nearest(requirement: Requirement, day: date, python: str | None = None) -> Release | None:
    """The newest of that day, though it be yanked since. If there was none, the first after it."""
    fitting = [
        release
        for release in _available(requirement, day)
        if release.version in requirement.specifier and (not python or python in release.pythons)
    ]
    if early := [release for release in fitting if release.day <= day]:
        return max(early, key=lambda each: (not each.is_yanked, each.version))
    return min(fitting, key=lambda each: (each.is_yanked, each.version, each.day), default=None)


def _stand_in(requirement: Requirement, day: date) -> str | None:
    """For a release that the index does not have: one of its series, else the next."""
    name = canonicalize_name(requirement.name)
    versions = sorted({x.version for x in releases_of(name) if not x.is_yanked})
    if not versions or not requirement.specifier or nearest(requirement, day):
        return None
    wanted = max(Version(clause.version.removesuffix(".*")) for clause in requirement.specifier)
    same = [version for version in versions if version.release[:2] == wanted.release[:2]]
    later = [version for version in same or versions if version > wanted]
    return f"{name}=={later[0] if later else (same or versions)[-1]}"


def _misfit(wish: Wish, python: str) -> int:
    """How far this Python would take the packages from the releases that they should have."""
    cost = 0
    for requirement in map(Requirement, wish.script.requirements):
        best, own = nearest(requirement, wish.day), nearest(requirement, wish.day, python)
        if best is None or requirement.name == "ipykernel":
            continue
        if own is None:
            cost += 100
        elif own.day > max(wish.day, best.day + YEAR / 12):
            cost += 3 + (own.day - max(wish.day, best.day)).days // 100
        elif own.series < best.series and python != wish.authors_python:
            cost += 1
    return cost


@dataclass
class _Settling:
    wish: Wish
    python: str
    wanted: dict[str, Requirement] = field(init=False)
    dates: dict[str, date] = field(init=False)
    system: set[str] = field(init=False)
    builds: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    changes: list[str] = field(default_factory=list)

    def plan(self) -> Plan:
        script = self.wish.script
        self.wanted = {name_of(text): Requirement(text) for text in script.requirements}
        self.dates = {name: date.fromisoformat(day) for name, day in script.dates.items()}
        self.system = set(script.system)
        if (
            self.wanted
            and self.wish.day < SETUPTOOLS_LEFT_OUT
            and "setuptools" not in self.wish.refused
        ):
            self.wanted.setdefault("setuptools", Requirement("setuptools"))
        for requirement in list(self.wanted.values()):
            self._reach(requirement)
            self._date_dependencies(requirement)
        for _ in range(MAX_STEPS):
            try:
                versions = resolved(self._script()) | self.versions
            except ResolveError as error:
                if UNSATISFIABLE not in str(error) or not self._unblock(str(error)):
                    raise
            else:
                if not self._meet_needs(versions):
                    changes = [*self.wish.changes, *self.changes, *self._far_older(versions)]
                    return Plan(self._script(), versions, tuple(dict.fromkeys(changes)))
        raise ResolveError(f"{UNSATISFIABLE} after moving {', '.join(self.dates)}")

    def _script(self) -> Script:
        return structs.replace(
            self.wish.script,
            python=self.python,
            requirements=sorted(map(str, self.wanted.values())),
            system=sorted(self.system),
            dates={name: str(day) for name, day in sorted(self.dates.items())},
            cpu_builds=dict(self.builds),
        )

    def _day(self, name: str) -> date:
        script = self.wish.script
        kernel = kernels.kernel_days(script.requirements, self.python, script.as_of)
        return self.dates.get(name) or date.fromisoformat(kernel.get(name, script.as_of))

    def _reach(self, requirement: Requirement) -> bool:
        """Move this package alone, if its day has no release for it. Says whether it moved."""
        name = canonicalize_name(requirement.name)
        day = self._day(name)
        release = nearest(requirement, day, self.python)
        if release is None or name in self.builds:
            return False
        moved = f"{name} {release.version}, of {release.day}"
        if not release.address:
            self.builds[name], self.versions[name] = (
                conda_build(name, release),
                str(release.version),
            )
            self.changes.append(f"{moved}, from conda-forge: the index lacks those of {day}")
        elif release.day > day:
            self.dates[name] = release.day
            newest = nearest(requirement, release.day, self.python)
            if newest and newest.version != release.version:
                self._pin(name, release)
            if not any(each.day <= day for each in releases_of(name)):
                self.changes.append(f"{moved}: the index lacks those of {day}")
            else:
                self.changes.append(f"{moved}: none of {day} would do")
        elif release.is_yanked and f"=={release.version}" != str(requirement.specifier):
            self._pin(name, release)
            self.changes.append(f"{moved}, though its makers have since withdrawn it")
        else:
            return False
        if half := COMPILED_HALVES.get(name):
            recent = (x for x in releases_of(half) if x.day > release.day - YEAR)
            same = next((x for x in recent if x.version == release.version), None)
            self.dates[half] = (same or release).day
            if same and same.day > day:  # Or uv would go back to one whose needs are of the day.
                self._pin(half, same)
        return True

    def _pin(self, name: str, release: Release) -> None:
        requirement = self.wanted.setdefault(name, Requirement(name))
        requirement.specifier = SpecifierSet(f"=={release.version}")

    def _date_dependencies(self, requirement: Requirement) -> None:
        """A release from well before the day was made for the dependencies of its own time."""
        name = canonicalize_name(requirement.name)
        release = nearest(requirement, self.wish.day, self.python)
        later = (x.day for x in releases_of(name) if release and x.series > release.series)
        end = min(later, default=self.wish.day)
        if requirement.specifier and end < self.wish.day - YEAR / 2:
            alone = Script(self.wish.script.file, self.python, str(end), [str(requirement)])
            with suppress(ResolveError):
                others = resolved(alone).keys() - {name, "setuptools", "wheel", *kernels.PARTS}
                pinned = {other for other, each in self.wanted.items() if each.specifier}
                self.dates = dict.fromkeys(others - pinned, end) | self.dates

    def _unblock(self, error: str) -> bool:
        """Move the packages that uv names to the first release that the others accept."""
        moved = False
        for name in dict.fromkeys("".join(found) for found in BLOCKED.findall(error)):
            if self._day(name) < self.wish.day and name not in COMPILED_HALVES.values():
                moved = bool(self.dates.pop(name))
                continue
            asked = (
                rf"(?<![\w.-]){re.escape(name)}(?:\[.*?\]|{{.*?}})?((?:[<>=!~]=?[\w.*+]*\w\*?,?)+)"
            )
            clauses = re.findall(rf"(?:depends? on|you require|and) {asked}", error)
            own = self.wanted.get(name, Requirement(name))
            choices = [Requirement(name + clause.rstrip(",")) for clause in clauses]
            # What was asked of it holds if it can. A pin from an earlier move gives way.
            both = [Requirement(f"{name}{x.specifier & own.specifier}") for x in choices]
            moved |= any(
                map(self._reach, [*both, *([] if name in self.wish.kept else choices), own])
            )
        return moved

    def _meet_needs(self, versions: dict[str, str]) -> bool:
        """Says whether anything was added."""
        before = self._script()
        for need, reason in needs_of(versions, self.wish.names, self.wanted):
            for program in set(need.system) - self.system - self.wish.refused:
                self.system.add(program)
                self.changes.append(f"{program} from conda-forge: {reason}")
            for text in [*need.adds, *need.limits]:
                wanted = Requirement(text)
                held = next((x for x in versions if family(x) == wanted.name), None)
                if held and wanted.specifier.contains(versions[held], prereleases=True):
                    continue
                is_barred = {wanted.name} & (self.wish.refused | self.wish.kept)
                if not is_barred and (held or text in need.adds):
                    self._ask_for(held or wanted.name, wanted.specifier)
                    self.changes.append(f"{text}: {reason}")
            if self._script() != before:
                return True  # The next rows may no longer apply.
        return False

    def _ask_for(self, name: str, specifier: SpecifierSet) -> None:
        requirement = self.wanted.setdefault(name, Requirement(name))
        requirement.specifier &= specifier
        if not nearest(requirement, self.wish.day):  # A pin of the tutorial's gives way.
            requirement.specifier = specifier
        self._reach(requirement)

    def _far_older(self, versions: dict[str, str]) -> Iterator[str]:
        """Of what the tutorial names, what is held back or follows a gap in the index."""
        day = self.wish.day
        for name in (name_of(text) for text in self.wish.script.requirements):
            if name in kernels.PARTS or self.wanted[name].specifier or name in self.builds:
                continue
            version = Version(versions.get(name, "0"))  # A marker may have left it out.
            own = day_of(name, version, day)
            following = min((x.day for x in releases_of(name) if x.version > version), default=own)
            is_gap = following - own > 2 * YEAR and day - own > YEAR / 2
            if is_gap or (own < following < day and day - own > YEAR):
                yield f"{name} {version} is from {own}, long before {day}. --with names another"
