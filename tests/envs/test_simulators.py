"""Anyone's simulator, and a fitted model, can be made, sampled, recorded and evaluated."""

import os
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_gym.systems.sin_system import reference_policy

pytestmark = pytest.mark.filterwarnings("ignore:.*WARN")


class Ladder:
    """Climb with probability 0.7 from a rung from 0 to 2. Each step pays the rung reached, and rung 4 ends it."""

    problem = ld.Problem(spaces.Discrete(5), spaces.Discrete(2), known_horizon=4)

    def starts(self, rng, count):
        return rng.integers(3, size=count)

    def disturbances(self, rng, batch):
        return rng.random(batch)

    def step(self, states, actions, uniforms):
        reached = np.minimum(states + actions * (uniforms < 0.7), 4)
        return reached, reached, reached == 4


class TwoStarts(Ladder):
    problem = ld.Problem(spaces.Discrete(5), spaces.Discrete(2), [0, 2], 4)
    starts = property()


class Hidden(Ladder):
    """The same, with a hidden flag that stops all climbing."""

    def starts(self, rng, count):
        return {"rung": super().starts(rng, count), "stuck": rng.random(count) < 0.5}

    def observe(self, states):
        return states["rung"]

    def step(self, states, actions, uniforms):
        reached, *rest = super().step(states["rung"], actions * ~states["stuck"], uniforms)
        return {"rung": reached, "stuck": states["stuck"]}, *rest


def climbing(rung, steps=4):
    if not steps or rung == 4:
        return 0
    return sum(p * (reached + climbing(reached, steps - 1)) for p, reached in ((0.7, rung + 1), (0.3, rung)))


FROM_THREE = np.mean([climbing(rung) for rung in range(3)])
TRUTHS = {Ladder: FROM_THREE, TwoStarts: (climbing(0) + climbing(2)) / 2, Hidden: (FROM_THREE + 4) / 2}


@pytest.mark.parametrize("kind", TRUTHS)
def test_every_way_of_running_a_simulator_gives_its_value(kind):
    env, truth = ld.make_env(kind()), pytest.approx(TRUTHS[kind], abs=0.25)
    check_env(env)
    assert ld.monte_carlo(env, lambda s: 1, 4000, 0).value == truth
    assert ld.monte_carlo(gym.Wrapper(env), lambda s: 1, 1500, 0).value == truth
    data = ld.record(ld.make_env(kind(), 50), 9000, lambda s: 1, 0)
    assert data.rewards.sum() / (data.timesteps == 0).sum() == truth


@pytest.mark.parametrize("design", ["uniform", "grid", "sobol"])
@pytest.mark.parametrize("kind", [Ladder, TwoStarts])
def test_discrete_states_are_sampled_and_evaluated(kind, design):
    ld.save(ld.sample(ld.make_env(kind()), 4000, design, seed=0), "a.h5")
    data = ld.load("a.h5")
    assert np.bincount(2 * data.observations + data.actions) == pytest.approx([400] * 10, rel=0.2)
    assert lb.evaluate(data, data.problem, [1] * 4).value == pytest.approx(TRUTHS[kind], abs=0.3)


def test_mistakes_in_a_simulator_are_named():
    class Flat(Ladder):
        def step(self, states, actions, uniforms):
            return states[:1], 0, False

    def wrong(**methods):
        return type("Wrong", (Ladder,), methods)()

    for simulator, cause in (
        (Ladder, "an object"),
        (Flat(), "give one each"),
        (wrong(disturbances=lambda self, rng, batch: rng.random()), "one a state"),
        (wrong(step=lambda self, s, a, w: (s, s.sum(), False)), "rewards of shape"),
        (wrong(step=lambda self, s, a, w: (s, s > 0, s / 3)), "true or false"),
        (wrong(step=lambda self, s, a, w: (s + 5, 0, False)), "outside"),
        (wrong(step=lambda self, s, a, w: (s, s * np.nan, False)), "NaN"),
    ):
        with pytest.raises(ld.LowDataError, match=cause):
            ld.make_env(simulator)
    with pytest.raises(ld.LowDataError, match="state_space"):
        ld.sample(ld.make_env(Hidden()), 10)


def test_a_system_keeps_its_discount_and_may_write_to_its_states():
    class InPlace(Ladder):
        problem = ld.Problem(spaces.Discrete(5), spaces.Discrete(2), [0], 2, discount=0.5)
        starts = property()

        def step(self, states, actions, uniforms):
            states += states < 4
            return states, states, False

    env = ld.make_env(InPlace())
    assert ld.monte_carlo(env, None, 1).value == 1 + 0.5 * 2
    assert ld.sample_at(env, [1], [0]).observations.tolist() == [1]


@pytest.mark.parametrize("name", ["Pendulum-v1", "CartPole-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_a_model_is_an_environment(name):
    data = ld.record(gym.make(name, max_episode_steps=20), 200, seed=0)
    env = ld.make_env(lb.fit_model(data, ld.Problem.of(data)))
    check_env(env)
    env.reset(seed=0)
    for _ in range(20):
        assert env.step(env.action_space.sample())[0] in env.observation_space


def test_a_model_knows_where_it_is_unsure():
    whole = ld.sample(gym.make("LowData/SinSystem-v0"), 600, seed=0)
    model = lb.fit_model(whole[whole.observations[:, 0] < 0.3], whole.problem)
    assert ld.monte_carlo(ld.make_env(model), reference_policy, seed=0).value == pytest.approx(2.3227, abs=0.2)
    states, actions = [[-0.2], [1.0]], [[0.1], [0.1]]
    assert model.novelty(states, actions).tolist() == [0, 1]
    draws = model.disturbances(np.random.default_rng(0), (2,))
    near, far = np.std([sample.step(states, actions, draws)[1] for sample in model.posterior_samples], axis=0)
    assert 0 < 2 * near < far


def test_an_action_that_the_data_never_took_gains_nothing_in_a_model():
    data = ld.Transitions([0, 1] * 3, [0] * 6, [2, -1] * 3, [1, 0] * 3, action_space=spaces.Discrete(2))
    model = lb.fit_model(data, ld.Problem.of(data))
    reached, rewards, _ = model.step([0, 0], [0, 1], model.disturbances(np.random.default_rng(0), (2,)))
    assert (reached.tolist(), rewards.tolist(), model.novelty([0, 0], [0, 1]).tolist()) == ([1, 0], [2, -1], [0, 1])


@pytest.mark.parametrize(
    ("arguments", "steps"),
    [
        ({}, 15),
        ({"max_episode_steps": 40}, 40),
        ({"horizon": 30}, 30),
        ({"horizon": 30, "max_episode_steps": 7}, 7),
        ({"horizon": 5, "max_episode_steps": 7}, 5),
    ],
)
def test_step_limits_work_as_with_gymnasiums_own(arguments, steps):
    name = "LowData/SinSystem-v0"
    env = gym.make(name, **arguments)
    vectors = [gym.make_vec(name, 1, mode, **arguments) for mode in ("vector_entry_point", "sync")]
    for made in (env, gym.make(env.spec), gym.wrappers.TimeAwareObservation(gym.make(name, **arguments)), *vectors):
        assert ld.Problem.of(made).horizon == steps == ld.record(made, 45).timesteps.max() + 1
    assert gym.spec(name).max_episode_steps == 15


@pytest.mark.parametrize("value", [False, True])
def test_no_attribute_makes_a_wrapper_transparent(value):
    class Doubled(gym.RewardWrapper):
        transparent = value

        def reward(self, reward):
            return 2 * reward

    assert ld.monte_carlo(Doubled(gym.make("LowData/AdditiveToy-v0")), [4] * 3, 1).value == pytest.approx(-1.5)


def test_intervals_from_a_few_returns_cover():
    env = gym.make("LowData/SinSystem-v0")
    intervals = np.array([ld.monte_carlo(env, reference_policy, 3, seed).interval for seed in range(300)])
    assert 0.85 < np.mean((intervals[:, 0] < 2.3227) & (intervals[:, 1] > 2.3227)) < 0.95
    samples = [ld.sample(env, 2500, seed=seed) for seed in range(40)]
    intervals = np.array([lb.mfmc(data, data.problem, reference_policy, 2).interval for data in samples])
    assert np.mean((intervals[:, 0] < 2.3227) & (intervals[:, 1] > 2.3227)) >= 0.8
    assert lb.mfmc(samples[0], samples[0].problem, reference_policy, 20).interval is None


def test_it_runs_with_nowhere_to_keep_compiled_code():
    code = "import numba.core.caching as c; c.CacheImpl._locator_classes = []\n"  # as on a read-only install
    code += "import gymnasium as gym, lowdata_gym, lowdata_baselines.neighbours.tree\n"
    code += "for name in ('PuddleWorld', 'SuttonPuddle', 'HIVTreatment'): gym.make(f'LowData/{name}-v0')"
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ)
