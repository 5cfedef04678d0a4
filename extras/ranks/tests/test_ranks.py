import os
import re
import signal
import socket
from contextlib import suppress
from pathlib import Path

import pytest

from pinbook_shared.run import read_record
from pinbook_shared.run.identity import usable_cores

RUN = Path("run")
SCROLL_REGION = re.compile(rb"\x1b\[1;\d+r")
TWO = ["--nproc=2", "--out=run"]
SLOW = ["--set=steps=100000", "--set=pause=0.01"]


def test_every_rank_trains_and_only_the_first_writes(cluster):
    output = cluster.end(cluster.start(*TWO), 0)

    record = read_record(RUN)
    assert (record.status, record.ranks, record.hosts) == ("finished", 2, 1)
    assert record.claims[0].reason == "changed the batch (2 ranks)"
    assert [path.name for path in RUN.glob("by-*")] == ["by-0"]
    assert len((RUN / "metrics.jsonl").read_text().splitlines()) == 100
    assert output.count("Frameworks chatter") == output.count("Run folder") == 1
    on_disk = Path("cache/derived/ranks").resolve()
    assert Path(cluster.seen(1)["folder"]).is_relative_to(on_disk)
    assert not list(on_disk.iterdir())
    for rank in (0, 1):
        seen = cluster.seen(rank)
        assert (seen["rank"], seen["size"], seen["local_rank"]) == (rank, 2, rank)
        assert seen["cores"] == max(usable_cores() // 2, 1)
    assert not list(Path(cluster.variables["TMPDIR"]).iterdir())


@pytest.mark.parametrize(
    ("rank", "victim", "cause"),
    [(0, "pid", "rank 0 died"), (1, "pid", "rank 1 died"), (0, "launcher", "died|ended")],
)
def test_a_killed_process_ends_the_others_and_fails_the_run(cluster, rank, victim, cause):
    process = cluster.start(*TWO, *SLOW)
    cluster.wait_for_training(2)
    os.kill(cluster.seen(rank)[victim], signal.SIGKILL)
    output = cluster.end(process, 1)

    record = read_record(RUN)
    assert record.status == "crashed"
    assert any(words in record.error for words in cause.split("|"))
    assert record.error in output
    assert "Traceback" not in output


def test_a_crash_in_one_rank_is_shown_once(cluster):
    output = cluster.end(cluster.start(*TWO, *SLOW, FAILING_RANK="1"), 1)
    assert output.count("Traceback") == 1
    assert read_record(RUN).error == "rank 1 crashed: ZeroDivisionError: only here"


@pytest.mark.parametrize(
    ("number", "status", "recorded"),
    [(signal.SIGINT, 130, "interrupted"), (signal.SIGKILL, -9, "running")],
)
def test_a_stopped_run_leaves_no_process_and_resumes_on_as_many_ranks(
    cluster, number, status, recorded
):
    process = cluster.start(*TWO, "--set=steps=600", "--set=pause=0.1")
    cluster.wait_for_training(2)
    process.send_signal(number)
    cluster.end(process, status)
    cluster.wait_until(lambda: not cluster.alive())
    assert read_record(RUN).status == recorded

    assert "began on 2" in cluster.end(cluster.start("--out=run", "--resume", "--nproc=1"), 2)
    cluster.end(cluster.start("--out=run", "--resume", "--set=pause=0"), 0)
    assert [cluster.seen(rank)["resumes"] for rank in (0, 1)] == [True, False]
    assert len((RUN / "metrics.jsonl").read_text().splitlines()) == 600


def test_bad_input_is_named_once_and_leaves_no_run(cluster):
    Path("empty.txt").touch()
    output = cluster.end(cluster.start(*TWO, "--data=empty.txt"), 2)
    assert output.count("is empty") == 1
    assert "Traceback" not in output
    assert not (RUN / "run.json").exists()


def test_each_rank_needs_a_card(cluster, tmp_path):
    (tmp_path / "dev").mkdir()
    for node in ("davinci0", "davinci_manager"):
        (tmp_path / "dev" / node).touch()
    process = cluster.start(*TWO, PINBOOK_DEVICE="ascend", PINBOOK_DRIVER_ROOT=str(tmp_path))
    assert "a card for each rank" in cluster.end(process, 2)


def test_two_hosts_make_one_run(cluster):
    Path("here.txt").write_text("4 8")
    Path("there.txt").write_text("4\n8\n")
    first, second = cluster.two_hosts("--nproc=2", "--data=here.txt", second=["--data=there.txt"])
    cluster.end(first, 0)
    cluster.end(second, 0)

    assert (read_record(RUN).ranks, read_record(RUN).hosts) == (4, 2)
    assert [cluster.seen(rank)["local_rank"] for rank in range(4)] == [0, 1, 0, 1]
    assert not Path("other").exists()


def test_a_stray_connection_is_no_host(cluster):
    first, second = cluster.two_hosts()
    second.send_signal(signal.SIGSTOP)
    assert "Waiting at" in first.stderr.readline()
    with socket.create_connection(cluster.address) as stray:
        stray.sendall(b"GET / HTTP/1.0\r\n\r\n")
    second.send_signal(signal.SIGCONT)
    cluster.end(first, 0)


@pytest.mark.parametrize("victim", ["rank 0", "rank 1", "host 1"])
def test_a_death_on_one_host_ends_the_other(cluster, victim):
    first, second = cluster.two_hosts(*SLOW)
    cluster.wait_for_training(2)
    kind, number = victim.split()
    os.kill(second.pid if kind == "host" else cluster.seen(number)["pid"], signal.SIGKILL)

    assert victim in cluster.end(first, 1)
    assert read_record(RUN).status == "crashed"
    if kind == "rank":
        assert victim in cluster.end(second, 1)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--seed=1", "host 1 has --seed=1, and host 0 has 0"),
        ("--set=rate=0.2", "host 1 has rate=0.2"),
        ("--nproc=2", "host 1 has --nproc=2"),
        ("--data=other.txt", "other.txt is not the data that rank 0 trains on"),
    ],
)
def test_hosts_that_mean_different_runs_are_refused(cluster, option, cause):
    Path("other.txt").write_text("4 8")
    for process in cluster.two_hosts(*SLOW, second=[option]):
        assert cause in cluster.end(process, 2)


def test_rank_0_draws_on_the_terminal_and_gives_it_back_when_killed(cluster):
    ours, theirs = os.openpty()
    process = cluster.start(*TWO, *SLOW, stderr=theirs, DISABLE_PLOT="", TERM="xterm")
    os.close(theirs)
    shown = b""
    while not SCROLL_REGION.search(shown):
        shown += os.read(ours, 1 << 16)
        assert b"step" not in shown or SCROLL_REGION.search(shown), shown  # Plain lines instead.
    os.kill(cluster.seen(0)["pid"], signal.SIGKILL)
    with suppress(OSError):  # Nobody has the terminal open any more.
        while block := os.read(ours, 1 << 16):
            shown += block
    os.close(ours)
    assert process.wait() == 1
    assert b"\x1b[r" in SCROLL_REGION.split(shown)[-1]
    assert (RUN / "curves.png").exists()
