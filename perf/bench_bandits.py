import gymnasium as gym
import numpy as np
from mabwiser.mab import MAB, LearningPolicy

import lowdata_baselines as lb
import lowdata_gym as ld
from harness import Timing, peak_memory, seconds

ROUNDS = 2000
REWARDS = np.random.default_rng(0).uniform(0, 0.5, (ROUNDS, 3)).tolist()
NAMES = ("UCB", "UCBTuned", "KLUCB", "Thompson", "EpsilonGreedy", "Softmax", "PerturbedLeader")


def live(strategy):
    agent = strategy(arms=3)
    for rewards in REWARDS:
        arm = agent.select()
        agent.update(arm, rewards[arm])


def peer():
    agent = MAB([0, 1, 2], LearningPolicy.UCB1(alpha=0.75**0.5))
    agent.fit([0, 1, 2], REWARDS[0])
    for rewards in REWARDS:
        arm = agent.predict()
        agent.partial_fit([arm], [rewards[arm]])


def cases():
    theirs, env = seconds(peer) / ROUNDS, gym.make("LowData/Bandit-v0")
    for name in NAMES:
        ours = seconds(lambda name=name: live(getattr(lb, name))) / ROUNDS
        yield Timing(f"{name}, a live round", ours, "MABWiser UCB1", theirs, 5 if name == "UCB" else None)
    for name in NAMES:
        ours = seconds(lambda name=name: ld.run_bandit(getattr(lb, name), env, ROUNDS, 1000, 0)) / ROUNDS / 1000
        yield Timing(
            f"{name}, a round in each of 1,000 runs", ours, "MABWiser UCB1", theirs, 1000 if name == "UCB" else None
        )
    code = "import gymnasium as gym, lowdata_gym as ld, lowdata_baselines as lb\n"
    code += "ld.run_bandit(lb.UCB, gym.make('LowData/Bandit-v0'), {}, 1000)"
    peaks = " and ".join(f"{peak_memory(code.format(rounds)):.0f}" for rounds in (5000, 50_000))
    wide = gym.make("LowData/Bandit-v0", means=np.linspace(0.2, 0.8, 500))
    yield Timing("UCB, 500 arms, 100 runs of 5,000 rounds", seconds(lambda: ld.run_bandit(lb.UCB, wide, 5000, 100), 1))
    yield Timing(
        "UCB, 1,000 runs of 50,000 rounds",
        seconds(lambda: ld.run_bandit(lb.UCB, env, 50_000, 1000), 1, False),
        note=f"peak at 5,000 and 50,000 rounds: {peaks} MB",
    )
