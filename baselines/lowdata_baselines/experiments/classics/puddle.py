"""CGRL beside FQI on the puddle world, with the full sample and with a gap in it."""

import itertools
from typing import Any

import gymnasium as gym
import numpy as np

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.experiments.classics import Comparison, Reproduction
from lowdata_gym.core.figures import new_figure
from lowdata_gym.core.simulator import Trail
from lowdata_gym.systems.puddle_world import GAPS, PuddleWorld

OPTIMUM = 42.454260
PUDDLE = -100.0
"""A step that earns less is in a puddle. The paper's claim is that only FQI steps in one, and only given the gap."""


def reproduce() -> Reproduction:
    from matplotlib.patches import Rectangle

    env, (figure, panels) = gym.make("LowData/PuddleWorld-v0"), new_figure(2, 2, (4.9, 4.1))
    numbers, comparisons = [], []
    for axes, (method, sample) in zip(panels, itertools.product(("CGRL", "FQI"), ("full", "gap")), strict=True):
        data = ld.load(f"puddle-world/{sample}-v0")
        learner: Any = lb.cgrl if method == "CGRL" else lb.fqi
        policy = learner(data, ld.Problem.of(data), rng=np.random.default_rng(0))
        walk = ld.record(env, episodes=1, policy=policy)
        states, total = np.vstack([walk.observations, walk.next_observations[-1]]), float(walk.rewards.sum())
        PuddleWorld().draw(axes, Trail(states, walk.actions, walk.rewards))
        for low, high in GAPS if sample == "gap" else ():
            axes.add_patch(Rectangle(low, *np.subtract(high, low), fill=False, hatch="///", edgecolor="white"))
        axes.set_title(f"{method}, {sample} sample: return {total:.2f}")
        is_misled = (method, sample) == ("FQI", "gap")
        is_wet = float(walk.rewards.min() < PUDDLE)
        comparisons.append(
            Comparison(f"{method} steps in a puddle, {sample} sample", is_wet, float(is_misled), "published")
        )
        comparisons.append(Comparison("its return", total, None if is_misled else OPTIMUM, "computed", 1e-6))
        if method == "CGRL":
            comparisons.append(
                Comparison(f"its lower bound, {sample} sample", policy.lower_bound, -8723.83, "computed", 0.01)
            )
        numbers += [
            {"method": method, "sample": sample, "step": t, "x": x, "y": y, "reward": walk.rewards[t]}
            for t, (x, y) in enumerate(walk.observations)
        ]
        del policy  # a forest for each step is large
    return Reproduction(figure, numbers, comparisons)
