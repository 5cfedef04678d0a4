"""The release workflow's own steps, against a mock client."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from pinbook.project import ROOT

JOBS = yaml.safe_load((ROOT / ".github" / "workflows" / "release.yml").read_text())["jobs"]
PLAN = {"target": {"one-cuda": {"platforms": ["linux/amd64"], "args": {"RECIPE": "one"}}}}


def run(step, **variables):
    Path("docker").write_text(f"#!/bin/sh\necho '{json.dumps(PLAN)}'\n")
    Path("docker").chmod(0o755)
    variables |= {"PATH": f"{Path.cwd()}:{os.environ['PATH']}", "GITHUB_OUTPUT": "output"}
    command = ["bash", "-eo", "pipefail", "-c", step["run"]]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


@pytest.mark.skipif(not shutil.which("jq"), reason="it needs jq")
def test_a_variant_that_the_platform_lacks_is_named():
    step = JOBS["recipes"]["steps"][-1]
    refused = run(step, VARIANT="cuda", PINBOOK_PLATFORM="arm64")
    assert refused.returncode == 1
    assert "No recipe has a cuda image for arm64" in refused.stdout
    assert run(step, VARIANT="cuda", PINBOOK_PLATFORM="amd64").returncode == 0
    assert Path("output").read_text() == 'names=["one"]\n'


def test_room_is_made_before_an_image_is_built():
    first = next(step for step in JOBS["push"]["steps"] if "run" in step)
    assert "/usr/local/lib/android" in first["run"]
    assert "docker system prune" in first["run"]
