"""A sequentially randomised trial with two decisions and one outcome."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, Problem, batched
from lowdata_gym.core.names import Names
from lowdata_gym.core.policies import epsilon_greedy
from lowdata_gym.core.simulator import Step, Trail
from lowdata_gym.systems.system import BLUE, GREEN, MOST_DEVIATIONS, RED, Behaviours, box, non_negative, normals

NAMES = Names(("stage", "severity", "age", "first", "responded"), ("standard", "intensive"))


class TwoStageTrial:
    """`LowData/TwoStageTrial-v0`: treat, see who responds, treat again, and score the outcome.

    The state is the stage (0, 1, then 2), severity and age, which are standard normal, the first treatment, and the
    response. With a = -1 for standard care and 1 for intensive:

        P(response) = expit(-0.2 - 0.5 severity + a₁ (0.2 + severity))
        outcome = 2 response - 0.5 severity - 0.3 age - 0.2 a₁ + a₂ (0.5 - response - 0.4 age) + noise × N(0, 1)

    So intensive care suits severe cases at first, and then the young who did not respond.

    Args:
        noise: The deviation of the outcome's noise.
        horizon: The most steps in an episode, which ends after two.
    """

    steps_singly = True

    def __init__(self, noise: float = 1.0, horizon: int = 2) -> None:
        self.noise = non_negative("noise", noise)
        far = MOST_DEVIATIONS
        self.problem = Problem(
            box([0, -far, -far, 0, 0], [2, far, far, 1, 1]),
            spaces.Discrete(2),
            known_horizon=horizon,
            deterministic=False,
            names=NAMES,
        )

    def starts(self, rng: np.random.Generator, count: int) -> Array:
        states = np.zeros((count, 5))
        states[:, 1:3] = normals(rng, (count, 2))
        return states

    def disturbances(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Any:
        return rng.random(batch or None), rng.normal(0, self.noise, batch or None)

    def step(self, states: Array, actions: Array, disturbances: Any) -> Step:
        single = states.ndim == 1  # Python's own numbers are several times faster than NumPy's
        stage, severity, age, first, responded = states.tolist() if single else states.T
        action: Any = int(actions) if single else actions
        uniform, noise = disturbances
        is_first, is_second = stage < 0.5, stage >= 0.5
        outcome = expected_outcome(severity, age, first, responded, action) + noise
        responds = uniform < chance_of_response(severity, action)
        first = is_second * first + is_first * action
        responded = is_second * responded + is_first * responds
        return np.array([1 + is_second, severity, age, first, responded]).T, is_second * outcome + 0.0, is_second

    def draw(self, axes: Any, trail: Trail) -> None:
        _, severity, age, _, responded = trail.states[-1]
        taken = [trail.actions[0], responded, *trail.actions[1:2]] if len(trail.actions) else []
        for path in np.ndindex(2, 2, 2):
            heights = _heights(path)
            axes.plot(heights, color="0.8", zorder=0)
            axes.text(3.08, heights[3], NAMES.actions[path[2]], color=BLUE, va="center")
            axes.text(
                4.5, heights[3], f"{expected_outcome(severity, age, *path):z.1f}", color=RED, va="center", ha="right"
            )
        for level, labels, colour in ((1, NAMES.actions, BLUE), (2, ("no response", "response"), GREEN)):
            for path in np.ndindex((2,) * level):
                beside = _heights(path)[-1] + 0.7 * (path[-1] - 0.5)
                axes.text(level, beside, labels[path[-1]], color=colour, va="center", ha="right")
        axes.plot(_heights(taken), "o-", color="black", linewidth=2.5)
        axes.set_xticks([0.5, 1.5, 2.5, 4.1], ["first", "response", "second", "expected"])
        axes.set(xlim=(-0.2, 4.5), yticks=[], xlabel=f"a patient of severity {severity:+.1f} and age {age:+.1f}")
        axes.spines["left"].set_visible(False)


def _heights(path: Any) -> Array:
    """Where a path of choices lies in the picture's tree."""
    return np.cumsum([0, *(rise * (choice - 0.5) for rise, choice in zip((4, 2, 1), path, strict=False))])


def chance_of_response(severity: Any, first: Any) -> Any:
    """Given the first action, 0 or 1."""
    return 1 / (1 + math.e ** (0.2 + 0.5 * severity - (2.0 * first - 1) * (0.2 + severity)))


def expected_outcome(severity: Any, age: Any, first: Any, responded: Any, second: Any) -> Any:
    """Given both actions, 0 or 1."""
    prognosis = 2 * responded - 0.5 * severity - 0.3 * age
    return prognosis - 0.2 * (2.0 * first - 1) + (2.0 * second - 1) * (0.5 - responded - 0.4 * age)


@batched
def optimal_policy(t: int, states: Array) -> Array:
    """By backward induction on the two formulas."""
    stage, severity, age, first, responded = states.T
    last = [expected_outcome(severity, age, first, responded, second) for second in (0, 1)]

    def value_of(action: int) -> Array:
        ends = [np.max([expected_outcome(severity, age, action, r, a) for a in (0, 1)], axis=0) for r in (0, 1)]
        return np.asarray(ends[0] + chance_of_response(severity, action) * (ends[1] - ends[0]))

    return 1 * np.where(stage < 0.5, value_of(1) > value_of(0), last[1] > last[0])


@batched
def _stepped_care(t: int, states: Array) -> Array:
    return 1 * ((states[:, 0] >= 0.5) & (states[:, 4] < 0.5))


def behaviours() -> Behaviours:
    """Stepped care, which is intensive only for those who did not respond; and the optimal policy."""
    return Behaviours(epsilon_greedy(_stepped_care, 0.3), epsilon_greedy(optimal_policy, 0.05))
