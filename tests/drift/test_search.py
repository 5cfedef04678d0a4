"""The timeline and the bisection, with a rule in place of a check, so that nothing is installed."""

from datetime import date
from functools import cache

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from install import InstallError
from pinbook import locks
from pinbook.drift.releases import lift
from pinbook.drift.report import Change
from pinbook.drift.search import Search
from pinbook.drift.timeline import Timeline


@pytest.fixture
def timeline_of(index, tmp_path):
    def timeline_of(*requirements, pythons=("3.11",), **install):
        inputs = locks.LockInputs(
            list(requirements), pythons[0], "2024-01-01", "--python-platform=linux", install=install
        )
        locks.write_lock(tmp_path / "lock.txt", inputs)
        return Timeline(tmp_path / "lock.txt", inputs, pythons)

    return timeline_of


def search(timeline, is_bad, uninstallable=()):
    """The break, and the environments that were asked about."""
    asked = []

    @cache
    def error_on(releases):
        asked.append(releases)
        if releases.pins & set(uninstallable):
            raise InstallError("no")
        return "fails" if is_bad({name: Version(x) for name, x in releases.pins}) else None

    return Search(timeline, error_on).find("check"), asked


def from_version(name, first_bad):
    return lambda versions: versions[name] >= Version(first_bad)


def named(found):
    return found.package, found.last_good, found.first_bad, found.date and str(found.date)


@pytest.mark.parametrize(
    ("requirement", "lifted"),
    [
        ("a==1.2", "a>=1.2"),
        ("a[b]>=1,<2,!=1.5", "a[b]>=1,!=1.5"),
        ("a~=1.4.2; python_version < '3.12'", "a>=1.4.2; python_version < '3.12'"),
        ("a==1.*", "a>=1"),
        ("a<=3", "a"),
        ("torch==2.13.0+cpu", "torch>=2.13.0"),
    ],
)
def test_ceilings_are_lifted_and_floors_stay(requirement, lifted):
    assert Requirement(lift(requirement)) == Requirement(lifted)


def test_a_release_among_many_is_found_in_few_runs(index, timeline_of):
    for month in range(24):
        day = f"{2023 + (month + 11) // 12}-{(month + 11) % 12 + 1:02}"
        index.release("gadget", f"1.{month}", f"{day}-10")
        index.release("widget", f"1.{month}", f"{day}-20")
    found, asked = search(timeline_of("gadget", "widget"), from_version("widget", "1.7"))
    assert named(found) == ("widget", "1.6", "1.7", "2024-07-20")
    assert found.together_with == found.untested == []
    assert len(asked) <= 9


def test_of_a_days_releases_the_one_is_named_even_if_nobody_asks_for_it(index, timeline_of):
    for version, day in [("1", "2023-01-01"), ("2", "2024-05-05")]:
        index.release("gadget", version, day, requires=["part"])
        for name in ("widget", "part", "extra"):
            index.release(name, version, day)
    index.release("part", "2.1", "2024-05-05")
    found, _ = search(timeline_of("gadget", "widget", "extra"), from_version("part", "2"))
    assert named(found) == ("part", "1", "2", "2024-05-05")
    assert found.together_with == []


def test_releases_that_only_come_together_are_both_named(index, timeline_of):
    for version, day in [("1", "2023-01-01"), ("2", "2024-05-05")]:
        index.release("widget", version, day, requires=[f"core=={version}"])
        index.release("core", version, day)
    found, _ = search(timeline_of("widget"), from_version("core", "2"))
    assert named(found) == ("widget", "1", "2", "2024-05-05")
    assert found.together_with == [Change("core", "1", "2")]


def test_an_old_pin_moves_from_its_own_date_while_the_rest_stays_locked(index, timeline_of):
    for year in range(2018, 2026):
        index.release("gadget", str(year), f"{year}-06-01")
        index.release("widget", str(year), f"{year}-07-01")
    timeline = timeline_of("gadget==2019", "widget")
    assert timeline.first_day() == date(2019, 5, 31)
    assert timeline.on(date(2021, 8, 1)).versions == timeline.lock.versions | {"gadget": "2021"}
    found, asked = search(timeline, from_version("gadget", "2021"))
    assert named(found) == ("gadget", "2020", "2021", "2021-06-01")
    assert min(releases.versions["widget"] for releases in asked) == "2023"


def test_a_pin_on_a_late_backport_still_finds_the_first_bad_version(index, timeline_of):
    for version, day in [("2.0", "2021-01-01"), ("2.1", "2021-06-01"), ("1.9", "2022-01-01")]:
        index.release("gadget", version, day)
    found, _ = search(timeline_of("gadget<2"), from_version("gadget", "2"))
    assert named(found) == ("gadget", "1.9", "2.0", "2021-01-01")


def test_without_upload_times_the_release_is_found_with_no_date(index, timeline_of):
    for version in range(1, 6):
        index.release("gadget", str(version), f"202{version}-06-01")
        index.release("widget", str(version), f"202{version}-07-01")
    timeline = timeline_of("gadget==1", "widget==1")
    index.gives_times = False
    found, _ = search(timeline, from_version("widget", "3"))
    assert named(found) == ("widget", "2", "3", None)


def test_a_release_that_does_not_install_is_not_blamed_but_listed(index, timeline_of):
    for version in range(1, 5):
        index.release("gadget", str(version), f"202{version}-06-01")
    timeline = timeline_of("gadget==1")
    found, _ = search(timeline, from_version("gadget", "3"), uninstallable=[("gadget", "2")])
    assert named(found) == ("gadget", "1", "3", "2023-06-01")
    assert found.untested == ["2"]


def test_a_release_without_a_wheel_is_never_built(index, timeline_of):
    index.release("gadget", "1", "2023-01-01")
    source = index.add("gadget", "gadget-2.tar.gz", b"hours of C++", "2024-05-05")
    timeline = timeline_of("gadget")
    assert timeline.on(None) == timeline.lock
    assert timeline.newest(None)["gadget"][0] == "2"
    assert source not in index.fetched


def test_python_moves_when_a_release_needs_it_and_can_be_the_cause(index, timeline_of):
    index.release("gadget", "1", "2023-01-01")
    index.release("gadget", "2", "2024-05-05", python=">=3.12")
    timeline = timeline_of("gadget", pythons=["3.10", "3.11", "3.12", "3.13"])
    assert timeline.on(date(2024, 5, 4)).python == "3.10"
    assert timeline.on(None).versions == {"gadget": "2", "python": "3.12"}
    found, _ = search(timeline, from_version("gadget", "2"))
    assert (named(found), found.together_with) == (("gadget", "1", "2", "2024-05-05"), [])
    found, _ = search(timeline, from_version("python", "3.12"))
    assert named(found)[:3] == ("python", "3.10", "3.12")


def test_torch_moves_among_its_cpu_builds(index, timeline_of, cpu_torch):
    for version in range(1, 5):
        index.release("torch", f"{version}.0", f"202{version + 1}-06-01")
    for version in ("1.0", "2.0", "3.0"):
        cpu_torch(version)
    timeline = timeline_of("torch==1.0+cpu", wheel_pages={"torch": "unused"})
    assert timeline.on(date(2023, 7, 1)).versions["torch"] == "2.0+cpu"
    assert timeline.on(None).versions["torch"] == "3.0+cpu"
    found, _ = search(timeline, from_version("torch", "2"))
    assert named(found) == ("torch", "1.0+cpu", "2.0+cpu", "2023-06-01")


def test_torch_that_a_new_release_brings_along_is_the_cpu_build(index, timeline_of, cpu_torch):
    cpu_torch("1.0")
    index.release("cuda", "1", "2020-01-01")
    for version in ("1.0", "2.0"):
        index.release("torch", version, "2020-01-01", requires=["cuda"])
    index.release("gadget", "1", "2023-01-01")
    index.release("gadget", "2", "2024-05-05", requires=["torch"])
    today = timeline_of("gadget").on(None)
    assert today.versions == {"gadget": "2", "python": "3.11", "torch": "1.0+cpu"}
