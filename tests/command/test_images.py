import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from pinbook import engine
from pinbook.mounts import MAX_LINKED, inside, linked_from
from pinbook_shared.errors import InputError

IMAGE = "pinbook/toy-mean:cpu"


def layers():
    return json.loads(engine.ask("inspect", "--format={{json .RootFS.Layers}}", IMAGE).stdout)


def bake_plan(project, **variables):
    plain = {name: x for name, x in os.environ.items() if not name.startswith(("PINBOOK", "PIP"))}
    command = ["docker", "buildx", "bake", "--print"]
    return subprocess.check_output(command, cwd=project.root, env={**plain, **variables}, text=True)


@pytest.fixture
def shell(project, docker):
    def run(script, *options, **keywords):
        arguments = ["exec", "toy-mean", "--runtime", docker, *options]
        return project(*arguments, "--", "sh", "-c", script, **keywords)

    run("true")
    return run


def test_an_edit_rebuilds_only_the_source_layer(project, shell):
    before = layers()
    assert "Building" not in shell("true").stderr
    (project.recipe / "src" / "toy_mean" / "added.py").write_text("print('added')\n")

    ran = shell("python -m toy_mean.added")

    assert "Building" in ran.stderr
    assert ran.stdout == "added\n"
    assert layers() != before
    assert layers()[:-2] == before[:-2]


def test_a_removed_image_is_built_again(shell):
    assert engine.problem("rmi", IMAGE) is None
    assert "Building" in shell("true").stderr


def test_data_is_read_only_and_settings_stay_outside(shell, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    (data / "file").write_text("content")
    secret = {"HF_ENDPOINT": "http://user:hunter2@127.0.0.1:9", "AWS_SECRET": "hunter2"}
    ran = shell(
        f"cat {data}/file; env; touch {data}/new", "--data", data, variables=secret, status=1
    )
    assert ran.stdout.startswith("content")
    assert "hunter2" not in ran.stdout
    assert "Read-only file system" in ran.stderr


def test_links_that_lead_out_of_the_data_work_and_are_read_only(shell, tmp_path_factory):
    data, disk, blobs = (tmp_path_factory.mktemp(name) for name in ("data", "disk", "blobs"))
    for name in ("linked", "other"):
        (blobs / name).write_text(name)
    (disk / "file").symlink_to(f"../{blobs.name}/linked")
    (data / "train").symlink_to(disk)
    (data / "loop").symlink_to("loop")
    ran = shell(
        f"cat {data}/train/file {blobs}/other; touch {data}/train/new", "--data", data, status=1
    )
    assert ran.stdout == "linked"
    assert "Read-only file system" in ran.stderr


def test_links_that_a_container_cannot_follow_are_refused(tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    (data / "python").symlink_to("/usr/bin/env")
    assert linked_from([data]) == {}
    (data / "train").symlink_to("/usr/share")
    with pytest.raises(InputError, match="train leads to /usr/share"):
        linked_from([data])
    (data / "train").unlink()
    for number in range(MAX_LINKED + 1):
        (tmp_path / str(number)).touch()
        (data / str(number)).symlink_to(f"../{number}")
    with pytest.raises(InputError, match="links lead out"):
        linked_from([data])


def test_an_online_container_gets_the_mirror_in_any_spelling(shell, tmp_path_factory):
    mirror = tmp_path_factory.mktemp("镜像")
    (mirror / "file").write_text("content")
    script = 'cat "$PINBOOK_DATA_MIRROR/file" || printf %s "$PINBOOK_DATA_MIRROR"'
    signed = "http://127.0.0.1:9/?token=" + "x" * 5000
    for value, expected in [(mirror.as_uri(), "content"), (signed, signed)]:
        ran = shell(script, "--online", variables={"PINBOOK_DATA_MIRROR": value})
        assert ran.stdout == expected


def test_a_bare_docker_run_writes_quick_as_the_folders_owner(shell):
    out = Path("out").resolve()
    out.mkdir()
    if os.getuid() == 0:
        os.chown(out, 4321, 4321)
    command = ["docker", "run", "--rm", "--network=none", "-v", f"{out}:/out", IMAGE]

    subprocess.run(command, check=True)
    subprocess.run([*command, "--seed", "3", "--out", "second"], check=True)

    (first,) = out.glob("runs/toy-mean/*/run.json")
    assert json.loads(first.read_text())["claims"][0]["status"] == "passed"
    assert first.stat().st_uid == out.stat().st_uid
    assert json.loads((out / "second" / "run.json").read_text())["seed"] == 3


def test_the_default_base_is_pinned_by_digest_also_behind_a_mirror(project, docker):
    for variables, registry in [
        ({}, "docker.io"),
        ({"PINBOOK_REGISTRY": "m.example"}, "m.example"),
    ]:
        (target,) = json.loads(bake_plan(project, **variables))["target"].values()
        assert target["tags"] == [IMAGE]
        assert target["args"]["BASE"].startswith(f"{registry}/library/python:3.11")
        assert "@sha256:" in target["args"]["BASE"]


def test_a_credential_reaches_a_build_only_as_a_secret(project, docker):
    address = "http://user:hunter2@127.0.0.1:9/simple"
    names = ["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"]
    plan = bake_plan(project, **dict.fromkeys(names, address))
    assert "hunter2" not in plan
    secrets = json.loads(plan)["target"]["toy-mean-cpu"]["secret"]
    assert set(names) <= {secret["id"] for secret in secrets}


def test_bake_refuses_an_address_that_uv_would_print(project, docker, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        bake_plan(project, PIP_INDEX_URL="http://user:hunter2#1@127.0.0.1:9/simple")
    message = capfd.readouterr().err
    assert "%23" in message
    assert "hunter2" not in message
    for address in ["http://[::1]:9/simple", "http://user:a%23b@127.0.0.1:9/feed@view/simple"]:
        assert bake_plan(project, PIP_INDEX_URL=address)


@pytest.mark.parametrize(
    ("host", "container"),
    [
        ("/home/me/data", "/home/me/data"),
        ("/data", "/data"),
        ("/tmp/x", "/tmp/x"),
        ("/tmp", "/host/tmp"),
        ("/opt", "/host/opt"),
        ("/opt/pinbook/runs", "/host/opt/pinbook/runs"),
        ("/usr/local", "/host/usr/local"),
    ],
)
def test_a_mount_never_hides_part_of_the_image(host, container):
    assert inside(Path(host)) == container


def test_a_client_that_cannot_be_run_is_no_engine(tmp_path, monkeypatch):
    (tmp_path / "docker").touch()
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "cannot run docker: Permission denied" in engine.engine_problem().cause


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_killing_pinbook_ends_its_container(project, docker, kill):
    arguments = ["run", "toy-mean", "--out=run", "--runtime", docker, "--set=pause=5"]
    process = project.start(*arguments, start_new_session=True)
    while process.poll() is None and not Path("run/metrics.jsonl").exists():
        time.sleep(0.05)

    kill(process.pid, signal.SIGKILL)

    process.communicate(timeout=60)
    deadline = time.monotonic() + 60
    while engine.ask("ps", "--all", "--quiet", f"--filter=volume={Path('run').resolve()}").stdout:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert json.loads(Path("run/run.json").read_text())["status"] == "interrupted"


def test_an_image_holds_only_what_its_recipe_runs(shell):
    held = set(shell("cd /opt/pinbook && ls recipes/* shared/src/pinbook_shared").stdout.split())
    assert {"recipe.toml", "src", "run", "data"} <= held
    assert not held & {"tests", "locks", "README.md", "launch", "script", "testing.py"}


def test_kernels_that_the_driver_compiles_outlast_the_container(project, shell):
    store = ["sh", "-c", 'touch "$CUDA_CACHE_PATH/kernel"']
    as_cuda = "--env=PINBOOK_VARIANT=cuda"
    shell(store[2], f"--docker-flag={as_cuda}")
    assert Path(project.variables["PINBOOK_CACHE"], "derived/kernels/cuda/kernel").exists()
    Path("volume").mkdir()
    Path("volume").chmod(0o1777)  # As a new named volume is.
    bare = ["docker", "run", "--rm", "--network=none", "-v", f"{Path.cwd()}/volume:/cache"]
    subprocess.run([*bare, as_cuda, IMAGE, *store], check=True)
    assert Path("volume/derived/kernels/cuda/kernel").exists()
