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
    with pytest.raises(ld.NotApplicable, match="does not take discrete"):
        lb.d3rlpy_learner("IQL")(data, ld.Problem.of(data))


def test_fqe_finds_a_finite_horizon_value():
    data = ld.sample(gym.make("LowData/AdditiveToy-v0"), 500, seed=0)
    estimator = lb.d3rlpy_fqe(1000, learning_rate=1e-3, target_update_interval=50)
    assert estimator(data, data.problem, [4, 4, 4], rng=np.random.default_rng(0)) == pytest.approx(-0.75, abs=0.1)


def test_settings_suit_the_number_of_steps():
    data = ld.record(gym.make("CartPole-v1"), 400, seed=0)
    task = ld.ControlTask("pole", "CartPole-v1", horizon=60, best=60)
    policy = lb.d3rlpy_learner("DQN")(data, task.problem, rng=np.random.default_rng(0))
    assert task.outcome(policy).value > 45  # random actions earn 22


@pytest.mark.parametrize("name", ["PLAS", "BEAR"])
def test_a_warm_up_ends_within_the_steps_and_a_discount_is_kept(name):
    data = ld.record(gym.make("Pendulum-v1"), 30, seed=0)
    config = lb.d3rlpy_learner(name, 10)(data, ld.Problem.of(data, discount=0.999)).algorithm.config
    assert (config.warmup_steps, config.gamma) == (4, 0.999)


@pytest.mark.parametrize("space", [None, gym.spaces.Box(np.float32([-1, 3]), np.float32([1, 3]))])
def test_an_action_that_never_varies_stays_finite(space):
    rng = np.random.default_rng(0)
    actions = np.column_stack([rng.uniform(-1, 1, 40), np.full(40, 3.0)])
    data = ld.Transitions(rng.random((40, 2)), actions, rng.random(40), rng.random((40, 2)), action_space=space)
    action = lb.d3rlpy_learner("IQL", 5)(data, ld.Problem.of(data, start=[0, 0], horizon=3))(0, [0.5, 0.5])
    assert abs(action - [0, 3]).max() <= 1


@pytest.mark.parametrize("shape", [(40, 48, 3), (3, 40, 48), (10, 10, 3)])
def test_images_train_either_way_round(shape):
    images = np.random.default_rng(0).integers(256, size=(13, *shape), dtype=np.uint8)
    data = ld.Transitions(images[:-1], np.arange(12) % 2, np.ones(12), images[1:])
    assert lb.d3rlpy_learner("DQN", 2, batch_size=4)(data, ld.Problem.of(data))(0, images[0]) in (0, 1)


def coin_tosses(horizon):
    """One state; action 1 pays 1, and is logged four times in five."""
    actions = 1 * (np.arange(50) % 5 > 0)
    data = ld.Transitions(np.zeros((50, 1)), actions, 1.0 * actions, np.zeros((50, 1)))
    return data, ld.Problem.of(data, start=[0.0], horizon=horizon)


@pytest.mark.parametrize("horizon", [1, 4])
def test_fqe_averages_over_a_random_policy(horizon):
    coin = ld.categorical(lambda states: [0.5, 0.5])
    value = lb.d3rlpy_fqe(400)(*coin_tosses(horizon), coin, rng=np.random.default_rng(0))
    assert value == pytest.approx(horizon / 2, rel=0.15)


def test_fqe_reaches_the_end_of_a_long_horizon():
    data, problem = coin_tosses(200)
    assert lb.d3rlpy_fqe(10)(data.replace(rewards=np.ones(50)), problem, 1) == pytest.approx(200)
    assert lb.d3rlpy_fqe(2000)(data, problem, 1, rng=np.random.default_rng(0)) == pytest.approx(200, rel=0.05)


def test_a_scaler_changes_nothing_in_fqe():
    from d3rlpy import preprocessing

    scalers = {
        "observation_scaler": preprocessing.StandardObservationScaler(),
        "reward_scaler": preprocessing.MultiplyRewardScaler(10),
    }
    plain, scaled = (lb.d3rlpy_fqe(20, **c)(*coin_tosses(2), 1, rng=np.random.default_rng(0)) for c in ({}, scalers))
    assert plain == scaled


@pytest.mark.parametrize(("low", "width"), [(0, 1e-6), (1.7e9, 60)])
def test_the_units_of_a_state_do_not_matter(low, width):
    rng = np.random.default_rng(0)
    places, actions = rng.random((300, 1)), rng.integers(2, size=300)
    states = low + width * places
    data = ld.Transitions(states, actions, actions == (places[:, 0] > 0.5), states, terminations=np.ones(300, bool))
    problem, right = ld.Problem.of(data), ld.batched(lambda s: 1 * (s[:, 0] > low + width / 2))
    learnt = lb.d3rlpy_learner("DQN", 300)(data, problem, rng=rng)
    assert np.mean(learnt.act_batch(0, states) == right(states)) > 0.9
    assert lb.d3rlpy_fqe(300)(data, problem, right, rng=rng) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("algorithm", "message"),
    [
        (lb.d3rlpy_learner("CQL", 20, learning_rate=1e30), "diverged"),
        (lb.d3rlpy_learner("DecisionTransformer"), "no d3rlpy algorithm"),
        (lb.d3rlpy_learner("DQN", batch_size=0), "batch_size"),
        (lambda *given: lb.d3rlpy_fqe(gamma=0.99)(*given, 0), "discount of 1"),
        (lambda *given: lb.d3rlpy_fqe(lr=1)(*given, 0), "no setting"),
    ],
)
def test_what_cannot_work_is_an_error(algorithm, message):
    data = ld.record(gym.make("CartPole-v1"), 50, seed=0)
    with pytest.raises(ld.LowDataError, match=message):
        algorithm(data, ld.Problem.of(data))
