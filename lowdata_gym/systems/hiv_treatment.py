"""Structured treatment interruption for HIV (Adams et al. 2004, Ernst et al. 2006)."""

from typing import Any

import numba
import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, Problem, batched
from lowdata_gym.core.compiling import cached
from lowdata_gym.core.policies import epsilon_greedy
from lowdata_gym.core.simulator import Step, Trail
from lowdata_gym.systems import found
from lowdata_gym.systems.system import Behaviours, box

NAMES = ("T1", "T2", "I1", "I2", "V", "E")
START = np.array([163573.0, 5, 11945, 46, 63919, 24])
DOSES = np.array([[0.0, 0.0], [0.7, 0.0], [0.0, 0.3], [0.7, 0.3]])
DAYS = 5.0
_TOLERANCE = 1e-7
_FLOOR = -30.0


class HIVTreatment:
    """`LowData/HIVTreatment-v0`: choose two drugs every five days.

    The observation is log10 of (T1, T2, I1, I2, V, E): healthy and infected cells of two kinds, free virus
    and immune effectors. Actions 0 to 3 set the drugs' efficacies (e1, e2) to the rows of `DOSES`. The
    reward, on the present state, is -0.1 V - 20,000 e1² - 2,000 e2² + 1,000 E. Public versions of the model
    differ on the 2,000.

    Args:
        horizon: The number of five-day steps in an episode.
    """

    steps_singly = True

    def __init__(self, horizon: int = 200) -> None:
        self.problem = Problem(
            box([_FLOOR] * 6, [9] * 6),
            spaces.Discrete(4),
            np.log10(START)[None],
            horizon,
            region=box([5, -1, -1, -1, 0, 1], [6, 3.5, 5.5, 3.5, 6.5, 5.6]),
            deterministic=True,
        )

    def step(self, states: Array, actions: Array, disturbances: None) -> Step:
        counts, doses = np.power(10.0, states, order="C"), DOSES[actions]
        e1, e2 = doses.T
        rewards = -0.1 * counts.T[4] - 20_000 * e1 * e1 - 2_000 * e2 * e2 + 1_000 * counts.T[5]
        _integrate(counts.reshape(-1, 6), doses.reshape(-1, 2))
        return np.maximum(np.log10(counts), _FLOOR), rewards, False

    def draw(self, axes: Any, trail: Trail) -> None:
        days = DAYS * np.arange(len(trail.states))
        for name, values in zip(NAMES, trail.states.T, strict=True):
            axes.plot(days, values, label=name, marker="o", markevery=[-1], markersize=4)
        for drug, given in enumerate(DOSES[trail.actions.astype(int)].T > 0):
            axes.bar(days[:-1][given], 0.3, DAYS, bottom=-2.9 + 0.45 * drug, align="edge", color="grey")
        axes.set(xlabel="day (bars: drugs 1 and 2)", ylabel="log10 count", ylim=(-3, 8.5))
        axes.set_xlim(0, max(100, days[-1] * 1.02))
        axes.legend(loc="upper center", ncols=6, frameon=False, handlelength=0.8, columnspacing=0.8)


@batched
def threshold_policy(t: int, states: Array) -> Array:
    """Give both drugs while there are over 1,000 copies of the virus a millilitre."""
    return np.where(states[:, 4] > 3, 3, 0)


@cached(numba.njit)
def _rates(state: Array, e1: float, e2: float, out: Array) -> None:
    t1, t2, i1, i2, v, e = state[0], state[1], state[2], state[3], state[4], state[5]
    i = i1 + i2
    p = (1 - e1) * 8e-7 * v * t1
    q = (1 - 0.34 * e1) * 1e-4 * v * t2
    out[0] = 10_000 - 0.01 * t1 - p
    out[1] = 31.98 - 0.01 * t2 - q
    out[2] = p - 0.7 * i1 - 1e-5 * e * i1
    out[3] = q - 0.7 * i2 - 1e-5 * e * i2
    out[4] = 70 * (1 - e2) * i - 13 * v - p - q
    out[5] = 1 + 0.3 * i * e / (i + 100) - 0.25 * i * e / (i + 500) - 0.1 * e


# The Dormand-Prince pair: the weights of each stage, and the difference between its two orders.
_STAGES = np.array(
    [
        [1 / 5, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0],
        [44 / 45, -56 / 15, 32 / 9, 0, 0, 0],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
    ]
)
_ERROR = np.array([71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40])


@cached(numba.njit, error_model="numpy")
def _integrate(counts: Array, doses: Array) -> None:
    """Advance each row by five days, in place. The step shrinks where the equations are stiff."""
    rates, trial = np.empty((7, 6)), np.empty(6)
    for row in range(len(counts)):
        state, e1, e2 = counts[row], doses[row, 0], doses[row, 1]
        left, step = DAYS, 0.02
        _rates(state, e1, e2, rates[0])
        while left > 0:
            step = min(step, left)
            for stage in range(6):
                for i in range(6):
                    trial[i] = state[i]
                    for j in range(stage + 1):
                        trial[i] += step * _STAGES[stage, j] * rates[j, i]
                _rates(trial, e1, e2, rates[stage + 1])
            error = 1e-10
            for i in range(6):
                miss = 0.0
                for j in range(7):
                    miss += step * _ERROR[j] * rates[j, i]
                relative = abs(miss) / (_TOLERANCE * max(state[i], trial[i]))
                error = max(error, relative if trial[i] > 0 and np.isfinite(relative) else 1e10)
            if error <= 1:
                left -= step
                for i in range(6):
                    state[i], rates[0, i] = trial[i], rates[6, i]
            step *= min(5.0, max(0.2, 0.9 * error**-0.2))


def behaviours() -> Behaviours:
    """The best linear rule found, which brings the patient to the healthy state: loosely followed, and closely."""
    rule = found.Linear("hiv-treatment")
    return Behaviours(epsilon_greedy(rule, 0.4), epsilon_greedy(rule, 0.05))
