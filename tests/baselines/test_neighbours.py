import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.neighbours.tree import Points, Tree


@st.composite
def clouds(draw):
    """Rows and queries, often on a coarse lattice so that they tie, and all the distances between them."""
    rng, axes = np.random.default_rng(draw(st.integers(0, 10**6))), draw(st.integers(1, 5))
    rows, digits, groups = (
        draw(st.sampled_from([1, 7, 200, 1500])),
        draw(st.sampled_from([0, 1, 9])),
        draw(st.integers(1, 3)),
    )
    cut, points = draw(st.integers(1, axes)), rng.normal(size=(rows + 80, axes)).round(digits)
    ours = Points(points[:rows], np.arange(rows) % groups)
    queries = Points(points[rows:], rng.integers(-1, min(groups, rows), size=80))
    queries = queries.take(np.lexsort((queries.coordinates[:, 0], queries.groups)))
    apart = sum(
        cdist(queries.coordinates[:, part], ours.coordinates[:, part]) for part in (slice(cut), slice(cut, None))
    )
    return Tree(ours, cut), queries, np.where(queries.groups[:, None] == ours.groups, apart, np.inf), rng


def first_nearest(apart):
    return np.flatnonzero(apart <= apart.min() * (1 + 1e-9))[0] if apart.min() < np.inf else -1


@given(clouds(), st.integers(1, 9))
def test_nearest_equals_brute_force_with_ties_to_the_lowest_row(cloud, k):
    tree, queries, apart, _ = cloud
    for found, line in zip(tree.nearest(queries, k)[0], apart, strict=True):
        expected = []
        for _ in range(k):
            expected.append(first_nearest(line))
            line[expected[-1]] = np.inf
        assert sorted(found) == sorted(expected)


@given(clouds())
def test_used_rows_are_not_found_again(cloud):
    tree, queries, apart, _ = cloud
    for i, line in enumerate(apart):
        row = tree.use_nearest(queries.take(slice(i, i + 1)))[0]
        assert row == first_nearest(line)
        if row >= 0:
            apart[:, row] = np.inf


@given(clouds(), st.sampled_from([0.01, 1.0, 1e4]))
def test_envelope_equals_brute_force(cloud, slope):
    tree, queries, apart, rng = cloud
    weights = np.stack([rng.normal(size=apart.shape[1]), slope * tree.rows.coordinates[:, 0]])
    expected = (weights[:, None] - slope * apart).max(axis=2)
    np.testing.assert_allclose(tree.envelope(weights, slope).at(queries)[0], expected, rtol=1e-11, atol=1e-11 * slope)


def test_the_dispersion_of_a_grid_is_bracketed_from_above():
    data = ld.sample(gym.make("LowData/SinSystem-v0"), 100, "grid")
    assert 2 / 9 <= lb.dispersion(data, data.problem) <= 2 / 9 * 1.001  # the middle of a cell: half a side, twice


@pytest.mark.parametrize("k", [1, 3])
def test_dispersion_is_the_largest_over_the_actions(k):
    data = ld.sample(gym.make("LowData/AdditiveToy-v0"), 40, seed=0)
    probes = np.linspace(-1, 1, 20_001)[:, None]
    probed = max(np.sort(cdist(probes, data.observations[data.actions == a]))[:, k - 1].max() for a in range(5))
    assert probed <= lb.dispersion(data, data.problem, k) <= 1.002 * probed
    assert lb.dispersion(data[data.actions != 2], data.problem, k) == np.inf
