import weakref
from types import SimpleNamespace

import numpy as np

from pinbook_shared.feeding import filled, one_behind, overlapped


def test_a_batch_is_copied_during_the_last_ones_work_and_kept_until_its_own_is_done():
    events, copies = [], []

    def copy(number):
        events.append(f"copy {number}")
        copied = np.array([number])
        copies.append(weakref.ref(copied))
        return copied

    def mark():
        number = len(copies) - 1

        def synchronize():
            assert copies[number]() is not None
            events.append(f"wait {number}")

        return SimpleNamespace(synchronize=synchronize)

    for batch in overlapped(range(3), copy, mark):
        events.append(f"work {batch[0]}")
        assert sum(each() is not None for each in copies) <= 2
    expected = "copy 0, work 0, copy 1, work 1, wait 0, copy 2, work 2, wait 1, wait 2"
    assert ", ".join(events) == expected


def test_a_result_is_handed_over_once_the_next_is_under_way():
    started = []
    results = (started.append(number) or number for number in range(3))
    assert [(each, started[-1]) for each in one_behind(results)] == [(0, 1), (1, 2), (2, 2)]
    assert list(one_behind([])) == []


def test_filling_repeats_the_first_row_and_drops_none():
    rows = np.array([[1, 2], [3, 4]])
    assert filled(rows, 4).tolist() == [[1, 2], [3, 4], [1, 2], [1, 2]]
    assert filled(rows, 1).tolist() == rows.tolist()
