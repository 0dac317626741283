import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.evaluation.trivial import mean_reward
from lowdata_baselines.learning.fqi import knn_fqi
from lowdata_baselines.learning.trivial import constant_action
from lowdata_baselines.regressors.forest import Forest
from lowdata_baselines.regressors.least_squares import LeastSquares


def test_the_trees_predict_as_well_as_scikit_learns_among_useless_features():
    rng = np.random.default_rng(0)
    inputs, asked = rng.random((2, 500, 6))
    targets, truth = (np.sin(6 * each[:, 0]) + each[:, 1] for each in (inputs, asked))
    groups = np.zeros(500, int)
    forest = Forest(inputs, groups, targets, rng)
    ours = forest.predict(targets, forest.places(asked, groups))
    theirs = ExtraTreesRegressor(30, random_state=0).fit(inputs, targets).predict(asked)
    assert np.std(ours - truth) == pytest.approx(np.std(theirs - truth), rel=0.2)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), st.floats(-9, 9)), min_size=1, max_size=30))
def test_at_its_own_rows_a_forest_gives_their_mean_whatever_it_was_grown_for(rows):
    groups, places, targets = map(np.array, zip(*rows, strict=True))
    groups, inputs = np.unique(groups, return_inverse=True)[1], 1.0 * places[:, None]
    forest = Forest(inputs, groups, np.zeros(len(rows)), np.random.default_rng(0))
    expected = [
        targets[(groups == group) & (places == place)].mean() for group, place in zip(groups, places, strict=True)
    ]
    assert forest.predict(targets, forest.places(inputs, groups)) == pytest.approx(expected, abs=1e-9)


def test_fqi_finds_the_best_plan_of_a_long_task():
    task = ld.task("tumour-growth-random-control")
    policy = lb.fqi(task.dataset(600), task.problem, rng=np.random.default_rng(0))
    assert task.outcome(policy).value > 10.2  # of 10.59


def test_kept_neighbours_give_scikit_learns_policy():
    data = ld.sample(gym.make("LowData/SuttonPuddle-v0", horizon=8), 300, seed=0)
    ours, theirs = knn_fqi(data, data.problem), lb.fqi(data, data.problem, KNeighborsRegressor(5))
    values = [each.values(each.q[-1], each.with_every_action(data.observations)) for each in (ours, theirs)]
    assert values[0] == pytest.approx(values[1])


def test_the_trivial_rows():
    inputs, targets = np.random.default_rng(0).random((50, 3)), np.arange(50.0)
    assert LeastSquares().fit(inputs, targets).predict(inputs) == pytest.approx(
        Ridge().fit(inputs, targets).predict(inputs)
    )
    data = ld.Transitions([0, 0, 0, 0], [0, 1, 2, 1], [1.0, 2, 0, 5], [0, 0, 0, 0], terminations=[0, 1, 0, 1])
    problem = ld.Problem.of(data, horizon=2)
    assert (constant_action(data, problem), mean_reward(data, problem, 0)) == ([1, 1], 2 + 2 / 2)
