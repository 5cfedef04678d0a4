"""The loader's processes: what they share, how they fail, and that they end."""

import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import psutil
import pytest
from pictures import options, write_classes

from mindspore_augment import create_imagenet_loader
from mindspore_augment.loader import batches
from mindspore_augment.loader.batches import Batches
from pinbook_shared.errors import InputError, RunFailed
from pinbook_shared.testing import without_missing_driver


@pytest.fixture(autouse=True)
def _always_forked(monkeypatch):
    monkeypatch.setattr(batches, "FEWEST_TO_FORK", 1)
    monkeypatch.setattr(batches, "usable_cores", lambda: 3)


@pytest.fixture
def many(photos):
    return batches.read_folder(photos).select(list(range(23)) * 10)


def started(images):
    """A loader and its workers."""
    before = set(multiprocessing.active_children())
    source = Batches(images, options(is_training=True))
    source.crew()
    return source, [psutil.Process(x.pid) for x in set(multiprocessing.active_children()) - before]


def pixels_of(epoch):
    return [images.tobytes() for images, _ in epoch]


def survivors(processes):
    """A container with no init leaves an ended orphan as a zombie."""
    alive = []
    for process in processes:
        for _ in range(300):
            with suppress(psutil.TimeoutExpired):
                process.wait(0.1)
            with suppress(psutil.NoSuchProcess):
                if process.status() != psutil.STATUS_ZOMBIE:
                    continue
            break
        else:
            alive.append(process)
    return alive


def test_an_epoch_uses_a_few_buffers_again_and_again(many):
    source, workers = started(many)
    addresses = [images.ctypes.data for images, _ in source.epoch(0)]
    assert (len(workers), len(addresses)) == (3, 57)
    assert len(set(addresses)) <= 12


def test_any_number_of_batches_can_be_held_and_epochs_can_overlap(many):
    source, _ = started(many)
    first, second = (pixels_of(source.epoch(number)) for number in range(2))
    for _ in range(5):
        next(source.epoch(7))  # Given up while its workers write.
    held = list(zip(source.epoch(0), source.epoch(1), strict=True))
    assert [pixels_of(column) for column in zip(*held, strict=True)] == [first, second]


@pytest.mark.parametrize("daemon", [False, True])
def test_a_forked_copy_of_the_program_gets_its_own_workers_and_memory(many, daemon):
    source, _ = started(many)
    expected, held = pixels_of(source.epoch(1)), next(source.epoch(0))[0]
    copy = held.copy()

    def compare():
        os._exit(pixels_of(source.epoch(1)) != expected)

    child = multiprocessing.get_context("fork").Process(target=compare, daemon=daemon)
    child.start()
    assert pixels_of(source.epoch(1)) == expected
    child.join()
    assert child.exitcode == 0
    np.testing.assert_array_equal(held, copy)


def test_a_batch_that_a_forked_process_took_along_is_not_overwritten(many):
    source, _ = started(many)
    expected, epoch = pixels_of(source.epoch(0)), source.epoch(0)
    context = multiprocessing.get_context("fork")
    done = context.Event()

    def compare(images):
        done.wait()
        os._exit(images.tobytes() != expected[0])

    child = context.Process(target=compare, args=[next(epoch)[0]])
    child.start()
    rest = pixels_of(epoch)
    done.set()
    child.join()
    assert (child.exitcode, rest) == (0, expected[1:])


def test_two_loaders_at_once_keep_their_workers(many):
    sources = [Batches(many, options(is_training=True)) for _ in range(2)]
    both = zip(*(source.epoch(0) for source in sources), strict=True)
    assert len({tuple(id(each.crew().buffers) for each in sources) for _ in both}) == 1


def test_a_child_of_multiprocessing_ends_though_its_loader_is_alive(many):
    kept = []
    child = multiprocessing.get_context("fork").Process(target=lambda: kept.append(started(many)))
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def test_workers_keep_no_pipe_of_the_users_open(many):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as reader:
        source, _ = started(many)
        list(source.epoch(0))
        reader.stdin.close()
        try:
            assert reader.wait(60) == 0
        finally:
            reader.kill()


def test_memory_for_batches_that_were_held_is_given_back(many):
    source, _ = started(many)
    list(source.epoch(0))
    crew = source.crew()
    filled = [crew.buffers[number].any() for number in range(crew.ahead + batches.HELD_BATCHES)]
    assert sum(filled) <= crew.ahead + 4


def test_a_used_loader_can_be_pickled(many):
    source, _ = started(many)
    assert pixels_of(pickle.loads(pickle.dumps(source)).epoch(0)) == pixels_of(source.epoch(0))


def test_a_damaged_image_is_named_through_a_worker(tmp_path):
    os.truncate(write_classes(tmp_path, {"a": 9}) / "a" / "7.jpg", 1000)
    with pytest.raises(InputError, match=r"^cannot decode .*7\.jpg"):
        list(create_imagenet_loader(tmp_path, 2, 96, 1))


def test_a_killed_worker_is_an_error_and_the_next_epoch_gets_new_ones(many):
    source, workers = started(many)
    expected = pixels_of(source.epoch(0))
    workers[0].kill()
    assert not survivors(workers)
    with pytest.raises(RunFailed, match="was killed"):
        list(source.epoch(0))
    assert pixels_of(source.epoch(0)) == expected


def test_workers_end_with_their_loader(many):
    before = set(multiprocessing.active_children())
    loader = create_imagenet_loader(many, 4, 32, 5)
    assert len(list(loader)) == 58
    workers = [psutil.Process(x.pid) for x in set(multiprocessing.active_children()) - before]
    del loader
    gc.collect()
    assert len(workers) == 3
    assert not survivors(workers)


@pytest.mark.parametrize("ending", ["input()", "pass"], ids=["killed", "ended"])
def test_no_worker_outlives_a_program_that_stops_in_an_epoch(photos, ending):
    code = f"""
from mindspore_augment import create_imagenet_loader
from mindspore_augment.loader import batches
batches.FEWEST_TO_FORK, batches.usable_cores = 1, lambda: 3
loader = create_imagenet_loader({str(photos)!r}, 1, 224, 5, is_training=True)
iterator = loader.create_tuple_iterator(num_epochs=100)
next(iterator)
input("ready\\n")
{ending}
"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with psutil.Popen([sys.executable, "-c", code], text=True, **pipes) as program:
        assert program.stdout.readline() == "ready\n"
        workers = program.children(recursive=True)
        if ending != "pass":
            program.send_signal(signal.SIGKILL)
        errors = program.communicate("\n", timeout=300)[1]
    assert len(workers) == 3
    assert not survivors(workers)
    assert program.returncode == (0 if ending == "pass" else -signal.SIGKILL)
    assert without_missing_driver(errors) == ""
