"""A cluster's user, with no root and no Docker, and a laptop that makes the bundles."""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from accounts import Account, carry

from pinbook import engine
from pinbook.project import ROOT

USER = os.environ.get("PINBOOK_CLUSTER_USER")
PASSED_ON = ("PIP_", "SSL_", "SLURM_CONF", "LANG")
# These choose the arithmetic, so both accounts must have the same.
PASSED_ON += ("OMP_", "OPENBLAS_", "MKL_")
# Compressing is most of the time that a conversion takes.
UNCOMPRESSED = {"APPTAINER_MKSQUASHFS_ARGS": "-noI -noD -noF -noX -no-duplicates"}


@pytest.fixture(scope="session")
def site():
    """The folder that all nodes share, with a copy of the project. The toy is one more recipe."""
    if not USER or engine.engine_problem():
        pytest.skip("it needs what .ci/engine.sh and .ci/cluster.sh set up")
    with tempfile.TemporaryDirectory(prefix="site-") as name:
        root = Path(name, "pin book")
        shutil.copytree(ROOT, root, ignore=shutil.ignore_patterns(".*", "__pycache__", "runs"))
        shutil.copy(ROOT / ".dockerignore", root)
        shutil.copytree(root / "tests" / "toy-mean", root / "recipes" / "toy-mean")
        subprocess.run([root / "pinbook", "lock", "toy-mean"], check=True)
        shutil.chown(name, USER)
        yield Path(name)


@pytest.fixture(scope="session")
def laptop(site):
    return Account(site / "pin book" / "pinbook", UNCOMPRESSED | dict(os.environ))


@pytest.fixture(scope="session")
def student(site):
    user = pwd.getpwnam(USER)
    variables = {name: x for name, x in os.environ.items() if name.startswith(PASSED_ON)}
    variables |= {"PATH": f"/usr/bin:/bin:{Path(shutil.which('apptainer')).parent}"}
    variables |= {"HOME": user.pw_dir, "PINBOOK_CACHE": str(site / "cache")}
    variables |= {"DOCKER_HOST": f"unix://{site}/none"}
    identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
    account = Account(site / "pin book" / "pinbook", variables, **identity)
    account("list", cwd=site)
    yield account
    account.shell("scancel", "--me", cwd=site)


@pytest.fixture(scope="session")
def toy(site, laptop, student):
    carry("toy-mean", site, laptop, student)


@pytest.fixture(autouse=True)
def _in_the_students_folder(site, monkeypatch):
    folder = tempfile.mkdtemp(prefix="作业, 1: ", dir=site)
    shutil.chown(folder, USER)
    monkeypatch.chdir(folder)
