import gymnasium as gym
import numpy as np
import pytest

import lowdata_baselines as lb
import lowdata_gym as ld

pytest.importorskip("d3rlpy")


def test_cloning_trains_through_the_benchmark(tmp_path):
    task = ld.ControlTask("clone", "LowData/AdditiveToy-v0", lambda t, s: 4, best=-0.75)
    results = ld.benchmark({"bc": lb.d3rlpy_learner("BC", 100)}, task, [30], 1, jobs=1)
    assert results.runs["value"].item() == pytest.approx(-0.75)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "env_id"), [("CQL", "CartPole-v1"), ("DQN", "FrozenLake-v1"), ("IQL", "Pendulum-v1")])
def test_learners_give_valid_repeatable_policies(name, env_id):
    data = ld.record(env := gym.make(env_id), 60, seed=0)
    learner = lb.d3rlpy_learner(name, 5)
    first, second = (
        learner(data, ld.Problem.of(data), rng=np.random.default_rng(0))(0, data.observations[0]) for _ in range(2)
    )
    assert first in env.action_space
    assert first == second


def test_the_wrong_kind_of_action_is_refused():
    data = ld.record(gym.make("CartPole-v1"), 20, seed=0)
    with pytest.raises(ld.LowDataError, match="does not take discrete"):
        lb.d3rlpy_learner("IQL")(data, ld.Problem.of(data))


def test_fqe_finds_a_finite_horizon_value():
    data = ld.sample(gym.make("LowData/AdditiveToy-v0"), 500, seed=0)
    estimator = lb.d3rlpy_fqe(1000, learning_rate=1e-3, target_update_interval=50)
    assert estimator(data, data.problem, [4, 4, 4], rng=np.random.default_rng(0)) == pytest.approx(-0.75, abs=0.1)
