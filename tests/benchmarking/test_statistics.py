import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import lowdata_gym as ld
from lowdata_gym.benchmarking.reports import aggregate, scores
from support.results import results

SIMULATIONS = 1000


def share_covering(intervals, truth):
    low, high = np.transpose(intervals)
    return np.mean((low <= truth) & (truth <= high))


def test_an_estimators_statistics_against_scipy():
    errors = np.random.default_rng(0).normal(0.3, 1, 60)
    row = results({("a", 10): errors}, lower=lambda v: v - 1, upper=lambda v: v + 1).summary().iloc[0]
    assert (row["rmse"], row["bias"], row["coverage"]) == pytest.approx(
        (np.sqrt(np.mean(errors**2)), errors.mean(), np.mean(abs(errors) <= 1))
    )
    expected = np.sqrt(np.sum(errors**2) / stats.chi2.ppf([0.975, 0.025], 60))
    assert (row["low"], row["high"]) == pytest.approx(expected, rel=0.05)


def test_a_learners_statistics_against_scipy():
    found = np.random.default_rng(0).random(20)
    made = results({("a", 10): 2 + 8 * found}, "normalised", 10, floor=lambda v: 2, behaviour=lambda v: 4)
    row = made.summary().iloc[0]
    assert row[["score", "iqm", "worst_tenth", "behaviour", "worse_than_behaviour"]].tolist() == pytest.approx(
        [found.mean(), stats.trim_mean(found, 0.25), np.sort(found)[:2].mean(), 0.25, np.mean(found < 0.25)]
    )
    assert (row["low"], row["high"]) == pytest.approx(stats.ttest_1samp(found, 0).confidence_interval(), abs=0.03)
    assert "(behaviour) | 0.25" in made.table()


@pytest.mark.parametrize("seeds", [2, 3, 10])
@pytest.mark.parametrize("measure", ["rmse", "normalised"])
def test_intervals_hold_on_normal_errors(measure, seeds):
    draws = np.random.default_rng(seeds).normal(0.05, 0.1, (SIMULATIONS, 2, seeds))
    found, truth = (draws**2, np.hypot(0.05, 0.1)) if measure == "rmse" else (draws, 0.05)
    intervals = [scores.interval(each[0], measure) for each in found]
    exact = np.ptp(stats.t.interval(0.95, seeds - 1)) * 0.1 / seeds**0.5
    if measure == "rmse":
        exact = truth * np.ptp(np.sqrt(seeds / np.array(stats.chi2.interval(0.95, seeds))))
    assert share_covering(intervals, truth) >= 0.93
    assert np.median(np.ptp(intervals, axis=1)) < 1.5 * exact
    assert 0.93 <= share_covering([scores.difference(*each, measure)[1:] for each in found], 0) <= 0.99


def test_intervals_hold_on_the_leaderboards_runs():
    board, rng = ld.leaderboard(), np.random.default_rng(0)
    covered, alike = [], []
    for (task, *_), runs in board.runs[board.runs["declined"].isna()].groupby(["task", "algorithm", "size"]):
        measure = board.settings["tasks"][task]["measure"]
        if np.isfinite(found := scores.terms(runs, measure)).all() and np.ptp(found) > 1e-9:
            for first, second in rng.choice(found, (10, 2, 10)):
                covered.append(share_covering([scores.interval(first, measure)], scores.score(found, measure)))
                alike.append(share_covering([scores.difference(first, second, measure)[1:]], 0))
    assert min(np.mean(covered), np.mean(alike)) >= 0.93


def test_two_differences_that_happen_to_be_equal_prove_nothing():
    gap, low, high = scores.difference(np.array([0.95, 0.9]), np.array([0.94, 0.89]), "rank correlation")
    assert low < 0 < gap < high


def test_a_real_difference_is_found():
    errors = np.random.default_rng(0).normal(size=(200, 2, 10)) * [[4], [1]]
    assert share_covering([scores.difference(*each, "rmse")[1:] for each in errors**2], 0) < 0.2


@given(st.lists(st.floats(-1e3, 1e3), min_size=2, max_size=6), st.sampled_from(["rmse", "normalised", "return", "gap"]))
def test_a_failure_never_improves_a_score(values, measure):
    honest, failing = (
        results({("a", 10): some}, measure, 1, floor=lambda v: 0) for some in (values, [np.nan, *values[1:]])
    )
    assert scores.direction(measure) * (honest.summary()["score"].item() - failing.summary()["score"].item()) >= 0
    assert failing.needed(0.5)["transitions"].item() == np.inf


def test_one_disaster_does_not_swamp_a_mean_and_picking_datasets_is_failing():
    assert results({("a", 10): [1, 1, 1, -1e6]}, "normalised", 1, floor=lambda v: 0).summary()["score"].item() == 0.5
    picky = results({("a", 10): [0, np.nan]}, declined=lambda v: "hard" if np.isnan(v) else None)
    assert picky.summary()[["score", "failed"]].to_numpy().tolist() == [[np.inf, 1]]


def test_transitions_needed_follow_a_power_law_and_must_last():
    found = results(
        {("root", n): [n**-0.5] * 2 for n in (100, 400, 1600)} | {("relapse", 100): [0.01], ("relapse", 400): [1]}
    )
    assert found.needed(0.04)["transitions"].tolist() == [625, np.inf]
    assert found.needed(2)["transitions"].tolist() == [100, 100]
    assert found.needed(0.04)["low"][0] < 625 < found.needed(0.04)["high"][0]


def test_paired_differences_use_the_pairing_where_the_datasets_agree():
    luck = np.random.default_rng(0).random(10)
    made = results(
        {("a", 10): luck + 0.01 + np.tile([1e-5, -1e-5], 5), ("b", 10): luck},
        "normalised",
        1,
        floor=lambda v: 0,
        digest=lambda v: "x",
    )
    row = made.paired().iloc[0]
    assert (row["difference"], row["low"], row["high"], row["pairs"]) == pytest.approx((0.01, 0.01, 0.01, 10), abs=1e-4)
    other = ld.Results(made.runs.assign(digest=["y"] * 4 + ["x"] * 16), made.settings)
    assert other.paired()["pairs"].item() == 6
    assert "not paired" in other.table()


def across(by_algorithm, **more):
    """Results from each algorithm's matrix of scores, with a line for each seed and a column for each task."""
    parts = [
        results({(name, 10): column}, "normalised", 1, task=f"t{task}", floor=lambda v: 0, **more)
        for name, matrix in by_algorithm.items()
        for task, column in enumerate(matrix.T)
    ]
    return parts[0].join(*parts[1:])


def test_the_aggregate_against_rliable():
    rng = np.random.default_rng(0)
    first, second = rng.random((10, 5)).round(1), 0.8 * rng.random((10, 5)).round(1)
    found = across({"a": first, "b": second}).aggregate()
    iqm, profile = found.iqm.iloc[0], found.profiles.query("algorithm == 'a'").set_index("threshold")["share"]
    # From rliable 1.2.0: aggregate_iqm with its bootstrap, probability_of_improvement, and score_distributions.
    assert iqm["iqm"] == pytest.approx(0.5384615384615384)
    assert (iqm["low"], iqm["high"]) == pytest.approx([0.45, 0.638], abs=0.04)
    assert found.improvement["probability"].tolist() == pytest.approx([0.5640000000000001, 1 - 0.5640000000000001])
    assert profile[[0.2, 0.5, 0.8]].tolist() == pytest.approx([0.8, 0.52, 0.18])


@pytest.mark.parametrize("seeds", [2, 5])
def test_the_aggregates_intervals_hold(seeds):
    means = np.array([0.2, 0.5, 0.8])
    draws = np.random.default_rng(0).normal(means[:, None], 0.2, (200, 2, 3, seeds))
    iqms = [aggregate.interquartile_mean(list(each[0])) for each in draws]
    chances = [aggregate.probability_of_improvement(*map(list, each)) for each in draws]
    for found in (iqms, chances):
        assert share_covering([(each["low"], each["high"]) for each in found], 0.5) >= 0.93


def test_the_headline_is_a_geometric_mean_over_the_same_tasks():
    def task(name, **errors):
        values = {(algorithm, n): [1 + e * n**-0.5] * 2 for algorithm, e in errors.items() for n in (100, 1600)}
        return results(values, reference=1, task=name)

    found = task("easy", all=1, picky=1).join(task("hard", all=9)).aggregate(goal=0.05)
    assert found.needed[["group", "algorithm", "transitions", "reached"]].to_numpy().tolist() == [
        ["2 evaluation tasks", "all", round(np.sqrt(400 * 2 * 1600)), 1],
        ["1 evaluation task", "all", 400, 1],
        ["1 evaluation task", "picky", 400, 1],
    ]
    assert found.iqm.query("algorithm == 'picky'")["iqm"].tolist() == pytest.approx([0.9, 0.975])


def test_an_algorithm_with_fewer_sizes_changes_no_others_aggregate():
    parts = [results({("good", 10): [3, 3], ("good", 100): [1, 1]}, reference=1, task=name) for name in "tu"]
    pilots = [results({("pilot", 10): [3, 3]}, reference=1, task=name) for name in "tu"]
    alone, together = parts[0].join(parts[1]), parts[0].join(parts[1], *pilots)
    assert together.aggregate(0.5).needed.iloc[0].equals(alone.aggregate(0.5).needed.iloc[0])
    assert "These are t (n = 10); u (n = 10)." in together.table()
