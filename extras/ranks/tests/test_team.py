import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pinbook_shared.team import ALONE, Team


def on_ranks(size, work):
    """`work(team)` in a thread for each rank, over a collective that sums only flat float32."""
    barrier, sent = threading.Barrier(size, timeout=60), {}

    def run(rank):
        def add(values):
            assert (values.dtype, values.ndim) == (np.float32, 1)
            sent[rank] = values
            barrier.wait()
            total = np.sum(list(sent.values()), axis=0, dtype=np.float32)
            barrier.wait()
            return total

        return work(Team(rank, size, add))

    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(run, range(size)))


@pytest.mark.parametrize(
    "values",
    [
        np.array(2**62 + 1),
        np.array([[np.nan, -0.0], [np.inf, 1e-45]], np.float32).T,
        np.array([-1, 2**31 - 1], np.int32),
        np.array([1 / 3]),
    ],
    ids=lambda values: values.dtype.name,
)
def test_the_first_ranks_values_arrive_bit_for_bit(values):
    found = on_ranks(3, lambda team: team.from_first(values + 1 if team.rank else values))
    for each in found:
        assert (each.dtype, each.shape) == (values.dtype, values.shape)
        assert each.tobytes() == values.tobytes()


def test_counts_beyond_float32_add_up_exactly():
    assert on_ranks(3, lambda team: team.sum(2**24 + team.rank)) == [3 * 2**24 + 3] * 3
    assert ALONE.sum(1 / 3) == 1 / 3


@pytest.mark.parametrize("count", [1, 2, 3, 7, 9])
def test_weighted_shares_give_the_mean_of_all_rows(count):
    rows = np.arange(1, count + 1) ** 2
    shares = [Team(rank, 3).share(rows) for rank in range(3)]
    assert sum(own.mean() * weight for own, weight in shares) == pytest.approx(rows.mean())
    assert sorted(np.concatenate([own for own, weight in shares if weight])) == list(rows)
