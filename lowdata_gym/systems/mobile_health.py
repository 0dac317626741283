"""A micro-randomised trial of prompts to be active."""

from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, Problem, batched
from lowdata_gym.core.names import Names
from lowdata_gym.core.policies import epsilon_greedy
from lowdata_gym.core.simulator import Step, Trail
from lowdata_gym.systems import found
from lowdata_gym.systems.system import BLUE, GREEN, RED, Behaviours, box, non_negative, normals

NAMES = Names(("reading", "free", "fatigue"), ("wait", "prompt"))
_FARTHEST = 1000.0  # no reading comes near it


class MobileHealth:
    """`LowData/MobileHealth-v0`: each day, prompt a subject to be active or not. The reward is the next reading.

    What is seen is a noisy reading of the activity x, whether the subject is free today, as on half of the days, and
    the fatigue f that prompts leave. Each subject has a hidden, lasting level u and responsiveness v, both standard
    normal:

        effect = (1 + 0.4 v) (0.3 + free) (1 - f) (1 - tanh(x) / 2)
        x' = 0.5 x + 0.35 u + prompt × effect - 0.6 f + 0.4 N(0, 1)        f' = 0.8 f + 0.2 prompt

    Args:
        noise: The deviation of a reading's error, at most 100.
        horizon: The number of days in an episode.
    """

    steps_singly = True

    def __init__(self, noise: float = 0.6, horizon: int = 30) -> None:
        self.noise = non_negative("noise", noise, most=100)
        self.problem = Problem(
            box([-_FARTHEST, 0, 0], [_FARTHEST, 1, 1]),
            spaces.Discrete(2),
            known_horizon=horizon,
            deterministic=False,
            names=NAMES,
        )

    def starts(self, rng: np.random.Generator, count: int) -> Array:
        """The reading, whether free, f, x, u and v."""
        level, responsiveness, today, error = normals(rng, (4, count))
        activity = 0.7 * level + 0.46 * today
        free = rng.random(count) < 0.5
        return np.column_stack([activity + self.noise * error, free, np.zeros(count), activity, level, responsiveness])

    def observe(self, states: Array) -> Array:
        return states[..., :3]

    def disturbances(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Array:
        return rng.standard_normal((3, *batch))

    def step(self, states: Array, actions: Array, disturbances: Array) -> Step:
        _, free, fatigue, activity, level, responsiveness = states.T
        shock, error, diary = disturbances
        effect = (1 + 0.4 * responsiveness) * (0.3 + free) * (1 - fatigue) * (1 - np.tanh(activity) / 2)
        activity = 0.5 * activity + 0.35 * level + effect * actions - 0.6 * fatigue + 0.4 * shock
        reading = activity + self.noise * error
        fatigue = 0.8 * fatigue + 0.2 * actions
        return np.array([reading, diary > 0, fatigue, activity, level, responsiveness]).T, reading, False

    def draw(self, axes: Any, trail: Trail) -> None:
        reading, free, fatigue, activity, level, _ = trail.states.T
        days, prompted = np.arange(len(reading)), np.flatnonzero(trail.actions)
        axes.bar(days[free > 0], 7.3, 1, bottom=-4, color=GREEN, alpha=0.12, label="free")
        axes.axhline(0.7 * level[0], color="0.5", linestyle=":", label="own level")
        axes.plot(activity, color="black", label="activity")
        axes.plot(reading, ".", color=BLUE, label="reading")
        axes.fill_between(days, -4, -4 + 2 * fatigue, color=RED, alpha=0.4, linewidth=0, label="fatigue")
        axes.plot(prompted, np.full(len(prompted), -3.85), "^", color=RED, label="prompt")
        axes.set(xlabel="day", ylabel="activity", xlim=(-0.5, max(self.problem.horizon, days[-1]) + 0.5), ylim=(-4, 5))
        axes.legend(loc="upper center", ncols=3, frameon=False, columnspacing=1, handlelength=1.2)


@batched
def _when_free(t: int, states: Array) -> Array:
    return 1 * (states[:, 1] > 0.5)


def behaviours() -> Behaviours:
    """Prompt whenever the subject is free; and the best linear rule found."""
    return Behaviours(epsilon_greedy(_when_free, 0.3), epsilon_greedy(found.Linear("mobile-health"), 0.05))
