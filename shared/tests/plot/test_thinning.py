import numpy as np
import pytest

from pinbook_shared.plot.thinning import (
    KEPT_PER_COLUMN,
    Summary,
    drawable,
    envelope,
    isolated,
    thin,
)

SEEDS = range(40)


def random_curve(seed):
    """Noise with spikes, ties and gaps, on steps that are even, bursty, restarting or shuffled."""
    random = np.random.default_rng(seed)
    count = int(random.integers(1, 60_000))
    steps = [
        np.arange(count),
        np.cumsum(random.pareto(0.8, count)),
        np.arange(count) % max(1, count // 3) - 100,
        random.permutation(count) * 1e-3,
        np.full(count, 7),
    ][seed % 5].astype(float)
    values = random.normal(size=count).round(random.integers(0, 8))
    values[random.integers(count, size=20)] *= 1000
    values[random.integers(count, size=seed % 4 * 50)] = random.choice([np.nan, np.inf, -np.inf])
    return steps, values


def assert_nothing_hidden(steps, values, kept_steps, kept_values, reach):
    """Within `reach` of each point, one as high and one as low is kept, or a gap for a gap."""
    finite = np.isfinite(values)
    by_height = np.flatnonzero(finite)[np.argsort(values[finite])]
    for index in [*by_height[:25], *by_height[-25:], *by_height[::500], *np.flatnonzero(~finite)]:
        near = kept_values[abs(kept_steps - steps[index]) <= reach * (1 + 1e-9)]
        if finite[index]:
            near = near[np.isfinite(near)]
            assert near.min() <= values[index] <= near.max()
        else:
            assert not np.isfinite(near).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_thinning_keeps_every_spike_and_gap(seed):
    steps, values = random_curve(seed)
    kept = thin(steps, values, 300)
    assert len(kept) <= KEPT_PER_COLUMN * 302
    assert (np.diff(kept) > 0).all()
    assert (kept[0], kept[-1]) == (0, len(steps) - 1)
    assert_nothing_hidden(steps, values, steps[kept], values[kept], np.ptp(steps) / 300)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_summary_fed_in_pieces_keeps_them_too(seed):
    steps, values = random_curve(seed)
    summary = Summary()
    cuts = np.sort(np.random.default_rng(seed).integers(len(steps), size=12))
    for piece in zip(np.split(steps, cuts), np.split(values, cuts), strict=True):
        summary.extend(*piece)
        assert len(summary.steps) <= KEPT_PER_COLUMN * (Summary.COLUMNS + 2)
    np.testing.assert_equal(summary.values[-1], values[-1])
    reach = 2 * np.ptp(steps) / Summary.COLUMNS
    assert_nothing_hidden(steps, values, summary.steps, summary.values, reach)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_envelope_keeps_them_too(seed):
    steps, values = random_curve(seed)
    kept = thin(steps, values, 300)
    along, lows, highs = envelope(steps[kept], drawable(values[kept]), 300)
    edges = np.tile(along, 2), np.append(lows, highs)
    assert_nothing_hidden(steps, values, *edges, np.ptp(steps) / 300)


def test_an_envelope_fills_no_stretch_without_points():
    steps, values = np.repeat(np.arange(5.0), 100), np.tile([0.0, 1.0], 250)
    _, lows, highs = envelope(steps, values, 300)
    assert lows.tolist() == highs.tolist() == values.tolist()


def test_a_short_curve_is_left_alone():
    assert thin(np.arange(5.0), np.ones(5), 300).tolist() == [0, 1, 2, 3, 4]
    assert thin(np.empty(0), np.empty(0), 300).tolist() == []


def test_points_that_no_line_reaches():
    values = np.array([1, np.nan, 2, 3, np.inf, 4, np.nan])
    assert np.flatnonzero(isolated(values)).tolist() == [0, 5]
