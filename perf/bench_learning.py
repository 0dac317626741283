from functools import partial

import gymnasium as gym
import numpy as np

import lowdata_baselines as lb
import lowdata_gym as ld
from harness import Timing, command_seconds, seconds


def trial(subjects):
    rng = np.random.default_rng(0)
    states, arms = rng.normal(size=(subjects, 5)), rng.integers(2, size=subjects)
    outcomes = arms * states[:, 0] + rng.normal(size=subjects)
    return ld.Transitions(states, arms, outcomes, states, terminations=np.ones(subjects, bool))


def cases():
    from d3rlpy.models import VectorEncoderFactory

    data = ld.record(gym.make("Pendulum-v1", max_episode_steps=25), 1000, seed=0)
    problem, small = ld.Problem.of(data, horizon=100), VectorEncoderFactory([64, 64])
    sac = lb.d3rlpy_learner("SAC", 8000, actor_encoder_factory=small, critic_encoder_factory=small)
    ours, theirs = seconds(lambda: lb.learn(data, problem), 1), seconds(lambda: sac(data, problem), 1, warm=False)
    yield Timing("`learn` on 1,000 rows of Pendulum", ours, "d3rlpy's SAC, 8,000 steps", theirs, 5)
    policy = lb.learn(data, problem)
    yield Timing("One action of that policy", seconds(lambda: policy(0, data.observations[0]), 20), "20 ms", 0.02, 1)
    for name, size in (("pendulum-random", 10_000), ("sepsis-mixed", 1000), ("sepsis-mixed", 100_000)):
        task = ld.task(f"{name}-control")
        took = seconds(partial(lb.learn, task.dataset(size), task.problem), 1, warm=False)
        yield Timing(f"`learn` on {size:,} rows of `{name}`", took)
    for subjects in (300, 30_000):
        ld.save(trial(subjects), f"{subjects}.h5")
        took = command_seconds("learn", f"{subjects}.h5", f"policy-{subjects}.h5", repeats=1)
        yield Timing(f"`lowdata learn` with its estimate, a trial of {subjects:,}", took)
