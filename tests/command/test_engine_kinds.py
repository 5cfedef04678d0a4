"""Engines of other kinds, against a mock client."""

import sys

import pytest

from pinbook import doctor, engine
from pinbook.containers import security_options


@pytest.fixture
def client(tmp_path, monkeypatch):
    def install(folder, answer=""):
        program = tmp_path / folder / "docker"
        program.parent.mkdir(parents=True)
        program.write_text(f"#!/bin/sh\necho '{answer}'\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(program.parent))

    return install


@pytest.mark.parametrize(
    ("system", "info", "expected"),
    [
        ("linux", "[name=seccomp] Ubuntu 24.04 6.8.0-generic", False),
        ("linux", "[name=seccomp name=rootless] Ubuntu 24.04 6.8.0-generic", True),
        ("linux", "[name=seccomp] Docker Desktop 6.10.14-linuxkit", True),
        ("linux", "[name=seccomp] Docker Desktop 6.6.87.2-microsoft-standard-WSL2", False),
        ("darwin", "[name=seccomp] Docker Desktop 6.10.14-linuxkit", False),
    ],
)
def test_where_the_callers_files_are_roots(client, monkeypatch, system, info, expected):
    client("bin", info)
    monkeypatch.setattr(sys, "platform", system)
    assert engine.is_rootless() is expected


def test_only_a_snap_goes_without_no_new_privileges(client):
    client("usr/bin")
    assert "--security-opt=no-new-privileges" in security_options()
    client("snap/bin")
    assert security_options() == []


def test_doctor_says_that_selinux_denies_the_mounts(client, monkeypatch):
    client("bin", "[name=seccomp name=selinux]")
    for flags, is_denied in [("", True), ("--security-opt=label=disable", False)]:
        monkeypatch.setenv("PINBOOK_DOCKER_FLAGS", flags)
        (found,) = [each for each in doctor._containers() if each.subject == "mounts"]
        assert bool(found.problem) == is_denied


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("exit 1", "it is not installed"),
        ("echo github.com/docker/buildx 0.13.1+ds1 0.13.1+ds1-3", "it is too old"),
        ("echo github.com/docker/buildx v0.18.0 11ce37d", "it is too old"),
        ("echo github.com/docker/buildx v0.19.2-desktop.1 412cbb1", None),
        ("echo github.com/docker/buildx v0.0.0+unknown", None),
        ("echo github.com/docker/buildx v1.0.0", None),
    ],
)
def test_a_missing_or_old_buildx_is_named(tmp_path, monkeypatch, script, expected):
    (tmp_path / "docker").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert engine.buildx_problem() == expected
