import importlib.util

import gymnasium as gym
import numpy as np
from scipy.spatial import cKDTree
from sklearn.neighbors import KNeighborsRegressor

import lowdata_baselines as lb
import lowdata_gym as ld
from harness import Timing, seconds, side_by_side
from lowdata_gym.systems.sin_system import reference_policy

ENV = gym.make("LowData/SinSystem-v0")
PROBLEM = ld.Problem.of(ENV)


def plain_policy(t, state):
    return -state / 2


def on_scikit_learn(data, k=5):
    inputs, targets = np.hstack([data.observations, data.actions]), data.rewards
    for _ in range(PROBLEM.horizon - 1):
        q = KNeighborsRegressor(k, metric="manhattan").fit(inputs, targets)
        targets = data.rewards + q.predict(np.hstack([data.next_observations, -data.next_observations / 2]))
    return KNeighborsRegressor(k, metric="manhattan").fit(inputs, targets).predict([[-0.5, 0.25]]).item()


def cases():
    data = ld.sample(ENV, 1_000_000, seed=0)
    points = np.hstack([data.observations, data.actions])
    ours, theirs = side_by_side(lambda: lb.mfmc(data, PROBLEM, plain_policy, 1000), lambda: cKDTree(points), 3)
    yield Timing("`mfmc`, a million rows, p = 1,000", ours, "building SciPy's k-d tree", theirs, 0.5)
    for rows in (100, 2500, 100_000):
        some = data[:rows]
        assert np.isclose(lb.knn_fqi_pe(some, PROBLEM, plain_policy).value, on_scikit_learn(some))
        ours, theirs = side_by_side(
            lambda s=some: lb.knn_fqi_pe(s, PROBLEM, plain_policy), lambda s=some: on_scikit_learn(s), 3
        )
        yield Timing(f"`knn_fqi_pe`, {rows:,} rows", ours, "on scikit-learn", theirs, 5)
    fqe = None
    if importlib.util.find_spec("d3rlpy"):
        lb.d3rlpy_fqe(10)(data[:100], PROBLEM, reference_policy)
        fqe = seconds(lambda: lb.d3rlpy_fqe()(data[:2500], PROBLEM, reference_policy), 1, warm=False)
    for name, policy in (("a batched", reference_policy), ("a plain", plain_policy)):
        ours = seconds(lambda policy=policy: lb.evaluate(data[:2500], PROBLEM, policy))
        yield Timing(f"`evaluate`, 2,500 rows, {name} policy", ours, "d3rlpy's FQE, 10,000 steps", fqe, 50)
    for rows in (25_000, 250_000):
        yield Timing(
            f"`evaluate`, {rows:,} rows",
            seconds(lambda rows=rows: lb.evaluate(data[:rows], PROBLEM, reference_policy), 1, False),
        )
    yield from trials()


def panel(subjects, stages, covariates):
    rng = np.random.default_rng(0)
    x, steps = rng.normal(size=(subjects, stages + 1, covariates)), np.tile(np.arange(stages), subjects)
    states, reached = x[:, :-1].reshape(-1, covariates), x[:, 1:].reshape(-1, covariates)
    actions = rng.integers(2, size=len(steps))
    rewards = states[:, 0] * actions + rng.normal(size=len(steps))
    return ld.Transitions(states, actions, rewards, reached, timesteps=steps, probabilities=np.full(len(steps), 0.5))


def trials():
    for subjects in (1000, 10_000):
        data = panel(subjects, 4, 15).replace(probabilities=None)
        took = seconds(lambda data=data: lb.evaluate(data, ld.Problem.of(data), lambda state: int(state[0] > 0)))
        yield Timing(f"`evaluate`, {subjects:,} subjects, 4 visits, 15 covariates", took)
    if not importlib.util.find_spec("scope_rl"):
        return
    from scope_rl.ope.discrete import SelfNormalizedPDIS

    policy = ld.categorical(lambda t, states: np.tile([0.45, 0.55], (len(states), 1)))
    for subjects in (1000, 100_000):
        data = panel(subjects, 10, 1)
        problem = ld.Problem.of(data)
        arrays = {"action": data.actions, "reward": data.rewards, "pscore": data.probabilities}
        arrays |= {"step_per_trajectory": 10, "evaluation_policy_action_dist": np.tile([0.45, 0.55], (len(data), 1))}
        arrays["random_state"] = 0
        for what, peer in (("with its interval", "estimate_interval"), ("the value alone", "estimate_policy_value")):
            ours, theirs = side_by_side(
                lambda data=data, problem=problem: lb.importance_sampling(data, problem, policy),
                lambda peer=peer, arrays=arrays: getattr(SelfNormalizedPDIS(), peer)(**arrays),
            )
            yield Timing(f"`importance_sampling`, {len(data):,} rows", ours, f"SCOPE-RL, {what}", theirs, 2)
