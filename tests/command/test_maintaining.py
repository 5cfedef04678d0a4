import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from install import wheel_options
from pinbook.locks import ANY_PLATFORM, LockInputs, write_lock
from pinbook_shared.errors import InputError

CLOSED_PORT = "127.0.0.1:9"


@contextmanager
def edited(path, old, new):
    original = path.read_text()
    changed = re.sub(old, new, original)
    assert changed != original
    path.write_text(changed)
    try:
        yield
    finally:
        path.write_text(original)


def test_adding_a_folder_adds_its_target_its_tests_and_its_row(project):
    project("lock", "toy-mean", "--check")
    assert '"recipe": "toy-mean"' in (project.root / "docker-bake.hcl").read_text()
    assert "[testenv:toy-mean-cpu]" in (project.root / "tox.ini").read_text()
    assert (
        "[toy-mean](../recipes/toy-mean/README.md) | `cpu`"
        in (project.root / "docs" / "support.md").read_text()
    )


def test_a_new_dependency_makes_the_lock_stale(project):
    with edited(project.recipe / "pyproject.toml", r'\["pytest"\]', '["pytest", "attrs"]'):
        assert "toy-mean/locks/cpu.txt" in project("lock", "--check", status=1).stdout
        assert "pinbook lock toy-mean" in project("run", "toy-mean", status=2).stderr


def test_a_new_driver_makes_only_the_table_stale(project):
    with edited(project.recipe / "recipe.toml", r"(\[variants.cpu\])", r'\1\ndriver = "1"'):
        stale = project("lock", "toy-mean", "--check", status=1).stdout
    assert stale == "Stale: docs/support.md\n"


def test_a_package_with_another_hash_is_not_installed(project):
    with edited(project.recipe / "locks" / "cpu.txt", r"sha256:[0-9a-f]{4}", "sha256:0000"):
        ran = project("run", "toy-mean", "--runtime", "venv", status=1)
    assert "mismatch" in ran.stderr.lower()
    assert "Traceback" not in ran.stderr
    assert not Path("runs").exists()


def test_a_wheel_folder_stands_in_for_the_makers_page(monkeypatch, tmp_path):
    pages = {"big-framework": "http://maker.example/wheels/"}
    monkeypatch.delenv("PIP_NO_INDEX", raising=False)
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    assert "--find-links=http://maker.example/wheels/" in wheel_options(pages)
    (tmp_path / "big_framework-1.0-py3-none-any.whl").touch()
    assert wheel_options(pages) == [f"--find-links={tmp_path}"]


def test_the_launcher_refuses_an_address_that_pip_would_print(project):
    variables = {**project.variables, "PIP_INDEX_URL": f"http://user:hunter2/1@{CLOSED_PORT}/"}
    command = [sys.executable, project.root / "pinbook", "list"]
    ran = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert ran.returncode == 2
    assert "PIP_INDEX_URL is not a valid address" in ran.stderr
    assert "hunter2" not in ran.stderr


def test_ending_the_launcher_ends_its_install(project):
    with socket.create_server(("127.0.0.1", 0)) as index:
        index.settimeout(300)
        variables = {name: x for name, x in project.variables.items() if name[:4] != "PIP_"}
        variables["PIP_INDEX_URL"] = f"http://127.0.0.1:{index.getsockname()[1]}"
        variables |= {"PIP_CONFIG_FILE": os.devnull, "PINBOOK_CACHE": "cache"}
        launcher = subprocess.Popen([sys.executable, project.root / "pinbook"], env=variables)
        connection, _ = index.accept()
        launcher.terminate()
        assert launcher.wait() == 130
        connection.settimeout(10)  # Less than pip's own patience.
        with connection, connection.makefile("rb") as request:
            request.read()  # It ends when pip does.


def test_an_index_without_upload_dates_is_named_as_the_cause(served, monkeypatch):
    Path("six").mkdir()
    Path("six/index.html").write_text('<a href="six-1.0-py3-none-any.whl">six</a>')
    monkeypatch.setenv("UV_DEFAULT_INDEX", served.url)
    with pytest.raises(InputError, match="does not say when its files were uploaded"):
        write_lock(Path("lock.txt"), LockInputs(["six"], "3.11", "2026-12-31", ANY_PLATFORM))


def test_a_build_gets_the_settings_that_pip_install_would_take(project, tmp_path):
    Path("pip.conf").write_text(
        "[global]\nindex-url = http://mirror.example/simple/\ntrusted-host = other.example\n"
        "[install]\ntrusted-host =\n  mirror.example\n  files.example\n"
    )
    Path("docker").write_text(
        '#!/bin/sh\n[ "$2" = bake ] && echo >&2 && env >&2 && exit 1\nexit 0\n'
    )
    Path("docker").chmod(0o755)
    plain = {name: x for name, x in project.variables.items() if not name.startswith("PIP_")}
    variables = {"PIP_CONFIG_FILE": str(tmp_path / "pip.conf"), "PINBOOK_CACHE": "cache"}
    variables["PATH"] = f"{tmp_path}:{plain['PATH']}"
    command = [sys.executable, "-m", "pinbook", "run", "toy-mean", "--runtime", "docker"]
    ran = subprocess.run(command, env=plain | variables, capture_output=True, text=True)
    assert "\nPIP_INDEX_URL=http://mirror.example/simple/\n" in ran.stderr
    assert "\nPIP_TRUSTED_HOST=mirror.example files.example\n" in ran.stderr
