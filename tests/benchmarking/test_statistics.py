import numpy as np
import pytest
from scipy import stats

import lowdata_gym as ld
from lowdata_gym.benchmarking.ledger import COLUMNS


def results(values, measure="rmse", reference=0.0, seed=0, **more):
    """Results from {(algorithm, size): each seed's value}."""
    runs = [
        dict.fromkeys(COLUMNS, np.nan)
        | {"task": "t", "algorithm": name, "size": size, "seed": i, "value": value, "reference": reference}
        | {"error": "failed" if np.isnan(value) else None}
        | {key: column(value) for key, column in more.items()}
        for (name, size), some in values.items()
        for i, value in enumerate(some)
    ]
    task = {
        "version": 0,
        "kind": "evaluation",
        "measure": measure,
        "goal": None,
        "sizes": [],
        "seeds": 0,
        "algorithms": {},
    }
    return ld.Results.of(runs, {"seed": seed, "tasks": {"t": task}, "versions": {"python": "3"}})


def test_an_estimators_statistics_against_scipy():
    errors = np.random.default_rng(0).normal(0.3, 1, 60)
    row = results({("a", 10): errors}, lower=lambda v: v - 1, upper=lambda v: v + 1).summary().iloc[0]
    assert (row["rmse"], row["bias"], row["coverage"]) == pytest.approx(
        (np.sqrt(np.mean(errors**2)), errors.mean(), np.mean(abs(errors) <= 1))
    )
    expected = stats.bootstrap([errors], lambda e, axis: np.sqrt(np.mean(e**2, axis)), method="percentile", rng=0)
    assert (row["low"], row["high"]) == pytest.approx(expected.confidence_interval, rel=0.02)


def test_a_learners_statistics_against_scipy():
    scores = np.random.default_rng(0).random(20)
    row = results({("a", 10): 2 + 8 * scores}, "normalised", 10, floor=lambda v: 2).summary().iloc[0]
    assert (row["score"], row["iqm"], row["worst_tenth"]) == pytest.approx(
        (scores.mean(), stats.trim_mean(scores, 0.25), np.sort(scores)[:2].mean())
    )


def test_a_failure_never_improves_a_score_or_reaches_the_goal():
    learner = results({("a", 10): [1, 1, np.nan, np.nan]}, "normalised", 1, floor=lambda v: 0)
    assert learner.summary()[["score", "failed"]].to_numpy().tolist() == [[0.5, 2]]
    assert learner.needed(0.1)["transitions"].item() == np.inf
    assert results({("a", 10): [0, 3, np.nan]}).summary()["rmse"].item() == pytest.approx(6**0.5)


def test_transitions_needed_follow_a_power_law_and_must_last():
    found = results(
        {("root", n): [n**-0.5] * 2 for n in (100, 400, 1600)} | {("relapse", 100): [0.01], ("relapse", 400): [1]}
    )
    assert found.needed(0.04)["transitions"].tolist() == [625, np.inf]
    assert found.needed(2)["transitions"].tolist() == [100, 100]


def test_paired_differences_use_the_pairing():
    luck = np.random.default_rng(0).random(10)
    row = results({("a", 10): luck + 0.01, ("b", 10): luck}, "normalised", 1, floor=lambda v: 0).paired().iloc[0]
    assert (row["difference"], row["low"], row["high"]) == pytest.approx((0.01, 0.01, 0.01))


def test_names_stay_text_and_results_join():
    odd = results({("<b>|$x_$\\input{y}", 10): [1, 2]})
    assert r"\<b>\|\$x\_\$\\input{y}" in odd.table()
    assert r"\$x\_\$\textbackslash{}input\{y\}" in odd.table("latex")
    odd.save("one"), results({("b", 10): [3, 4]}).save("two")
    assert ld.load_results("one", "two").runs["value"].tolist() == [1, 2, 3, 4]
    for other, message in (
        (results({("b", 10): [3]}, seed=1), "seeds"),
        (results({("b", 10): [3]}, reference=1), "versions"),
    ):
        with pytest.raises(ld.LowDataError, match=message):
            odd.join(other)
