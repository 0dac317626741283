import functools
import math

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import rel_entr

import lowdata_baselines as lb
import lowdata_gym as ld

STRATEGIES = [lb.UCB, lb.UCBTuned, lb.KLUCB, lb.Thompson, lb.EpsilonGreedy, lb.Softmax, lb.PerturbedLeader]
THREE_ARMS = gym.make("LowData/Bandit-v0")


def bernoulli(*means):
    return gym.make("LowData/Bandit-v0", means=means, distribution="bernoulli")


class Scripted:
    def __init__(self, arms, rng, choose=lambda rng: 1):
        self.select = lambda: choose(rng)

    def update(self, arm, reward):
        pass


@pytest.mark.parametrize(
    ("strategy", "published"),  # Garivier and Cappé (2011): pulls of the worse arm after 100 and 20,000 rounds
    [(functools.partial(lb.UCB, c=0.5), (29.6, 362.3)), (lb.UCBTuned, (26.1, 212.8)), (lb.KLUCB, (23.9, 175.5))],
)
def test_the_published_table(strategy, published):
    for rounds, runs, expected in zip((100, 20_000), (2000, 200), published, strict=True):
        pulls = ld.run_bandit(strategy, bernoulli(0.9, 0.8), rounds, runs, seed=0).pulls[:, 1]
        assert pulls.mean() == pytest.approx(expected, abs=3 * pulls.std() / math.sqrt(runs))


@pytest.mark.slow
def test_ucb_stays_under_the_bounds_that_uniform_play_breaks():
    means, rounds = (0.3, 0.5, 0.4), 100_000
    uniform = functools.partial(lb.EpsilonGreedy, epsilon=1)
    for strategy, holds in ((lb.UCB, True), (uniform, False)):
        runs = ld.run_bandit(strategy, THREE_ARMS, rounds, 5, seed=0)
        assert (runs.pulls.mean(axis=0) <= lb.ucb_pulls_bound(means, rounds)).all() == holds
        assert (runs.regret[-1] <= lb.ucb_regret_bound(means, rounds)) == holds
        assert (runs.regret[-1] <= lb.ucb_worst_case_bound(3, rounds)) == holds
    assert lb.ucb_regret_bound(means, rounds) == pytest.approx(90 * math.log(rounds) + math.pi**2 + 3)


def test_an_idle_arms_index_rises():
    agent = lb.UCB(["A", "B"], c=2)
    agent.update("A", 0), agent.update("B", 0)
    before = agent.indices[1]
    for _ in range(8):
        agent.update("A", 0)
    assert before < agent.indices[1] == pytest.approx(math.sqrt(2 * math.log(11)))
    assert (agent.select(), agent.counts.tolist()) == ("B", [9, 1])


def test_expected_and_realised_regret_differ():
    class Generous(gym.Env):
        observation_space = action_space = gym.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            return 0, {}

        def step(self, action):
            return 0, 1.0, False, False, {}

    runs = ld.run_bandit(Scripted, Generous(), 3, means=[0.6, 0.4])
    assert runs.regret == pytest.approx([0.2, 0.4, 0.6])
    assert runs.realised_regret[-1] == pytest.approx(-1.2)


@given(st.sampled_from([0, 1e-9, 0.01, 0.5, 0.97, 1 - 1e-9, 1]), st.integers(1, 10**6), st.integers(2, 10**7))
def test_kl_ucb_solves_its_equation(mean, pulls, t):
    def excess(q):
        return pulls * (rel_entr(mean, q) + rel_entr(1 - mean, 1 - q)) - math.log(t)

    expected = 1 if mean == 1 or excess(1 - 1e-15) < 0 else brentq(excess, mean, 1 - 1e-15, xtol=1e-14)
    index = lb.KLUCB(1).rule(t, np.array([[float(pulls)]]), np.array([[float(mean)]]), None, None)
    assert index.item() == pytest.approx(expected, abs=1e-9)


def test_softmax_and_thompson_have_their_probabilities():
    softmax, thompson = (lb.Softmax(2, 0.5, rng=np.random.default_rng(0)), lb.Thompson(2, rng=np.random.default_rng(0)))
    for agent, chance in ((softmax, 1 / (1 + math.exp(-2))), (thompson, 5 / 6)):  # P(Beta(2, 1) > Beta(1, 2))
        agent.update(0, 0), agent.update(1, 1)
        assert np.mean([agent.select() for _ in range(4000)]) == pytest.approx(chance, abs=0.02)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_live_and_simulated_runs_agree_and_learn(strategy):
    class Live(strategy):
        def select(self):
            return super().select()

    simulated, live = (
        ld.run_bandit(kind, bernoulli(0.1, 0.9), 150, runs, 0) for kind, runs in ((strategy, 2000), (Live, 40))
    )
    assert live.regret[-1] == pytest.approx(
        simulated.regret[-1], abs=4 * simulated.regret_deviation[-1] / math.sqrt(40)
    )
    assert simulated.regret[-1] < 15  # uniform play loses 60
    assert simulated.final_regrets.std() == pytest.approx(simulated.regret_deviation[-1])


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_another_range_only_rescales_and_reading_changes_nothing(strategy):
    unit, wide = (strategy(3, reward_range=ends, rng=np.random.default_rng(0)) for ends in ((0, 1), (-8, 8)))
    for reward in np.random.default_rng(1).integers(17, size=60) / 16:
        assert wide.indices[wide.counts > 0] == pytest.approx(16 * unit.indices[unit.counts > 0] - 8)
        best = wide.indices == wide.indices.max()
        arm = unit.select()
        assert arm == wide.select()
        assert best[arm]
        unit.update(arm, reward), wide.update(arm, 16 * reward - 8)
    assert wide.means == pytest.approx(16 * unit.means - 8)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_one_arm_tied_arms_and_few_rounds(strategy):
    assert ld.run_bandit(strategy, bernoulli(0.5), 5, 2).pulls.tolist() == [[5], [5]]
    assert ld.run_bandit(strategy, bernoulli(1, 1), 20, 2).regret[-1] == 0
    assert ld.run_bandit(strategy, THREE_ARMS, 2).pulls.tolist() == [[1, 1, 0]]


@pytest.mark.parametrize(
    ("arm", "reward", "message"), [(0, np.nan, "NaN"), (0, 1.5, "reward_range"), (3, 0, "0 to 2"), (-1, 0, "no arm")]
)
def test_bad_updates_change_nothing(arm, reward, message):
    agent = lb.UCB(3)
    with pytest.raises(ld.LowDataError, match=message):
        agent.update(arm, reward)
    assert agent.rounds == 0


def test_bad_strategies():
    with pytest.raises(ld.LowDataError, match="arms= and rng="):
        ld.run_bandit(lb.UCB(3), THREE_ARMS)
    with pytest.raises(ld.LowDataError, match="from 0 to 2"):
        ld.run_bandit(functools.partial(Scripted, choose=lambda rng: 3), THREE_ARMS)


def test_starting_from_a_log_and_replaying_it():
    log = ld.Transitions([0] * 5, [0, 1, 1, 0, 1], [0.1, 0.2, 0.3, 0.5, 0.4], [0] * 5)
    assert lb.UCB(2).update_from(log).means == pytest.approx([0.3, 0.3])
    result = lb.replay(Scripted, log)
    assert (result.rounds, result.rewards.tolist(), result.exhausted) == (3, [0.2, 0.3, 0.4], 1)


def test_replay_on_a_real_log(logs):
    data = ld.load(logs / "open-bandit-random.csv", actions="item_id", rewards="click")
    result, logged = lb.replay(lb.UCB, data, rng=np.random.default_rng(0)), np.bincount(data.actions)
    assert result.pulls[result.exhausted] == logged[result.exhausted]
    assert result.rewards.sum() == sum(
        data.rewards[data.actions == arm][:n].sum() for arm, n in enumerate(result.pulls)
    )
    assert 5000 < result.rounds <= 10_000
