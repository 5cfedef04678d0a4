import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from install import wheel_options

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


def test_a_new_bound_makes_only_the_table_stale(project):
    with edited(project.recipe / "recipe.toml", "0.01", "0.02"):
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


def test_doctor_names_a_missing_engine_and_an_unreachable_index(project):
    variables = {
        "DOCKER_HOST": "unix:///nonexistent/docker.sock",
        "PIP_INDEX_URL": f"http://user:hunter2@{CLOSED_PORT}/simple",
        "PINBOOK_DATA_MIRROR": "absent",
    }
    ran = project("doctor", variables=variables, status=1)
    for line in ["missing  engine", "missing  package index", "absent does not", "disk space at"]:
        assert line in ran.stdout
    assert "hunter2" not in ran.stdout + ran.stderr


def test_doctor_names_an_unreachable_registry(project, docker):
    variables = {"PINBOOK_BASE": "", "PINBOOK_REGISTRY": CLOSED_PORT}
    report = project("doctor", variables=variables, status=1).stdout
    assert "ok       buildx" in report
    assert f"missing  base image {CLOSED_PORT}/library/python" in report
    assert "stand-in base" in report


def test_doctor_names_a_missing_buildx(project, docker, tmp_path):
    wrapper = tmp_path / "docker"
    wrapper.write_text(
        f'#!/bin/sh\n[ "$1" = buildx ] && echo "unknown command" >&2 && exit 1\n'
        f'exec {shutil.which("docker")} "$@"\n'
    )
    wrapper.chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{project.variables['PATH']}"}
    assert "missing  buildx" in project("doctor", variables=variables, status=1).stdout
