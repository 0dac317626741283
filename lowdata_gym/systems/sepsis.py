"""The sepsis simulator, after Oberst and Sontag (2019), with its authors' correction of the glucose drift."""

import functools
import itertools
from collections.abc import Collection
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Actor, Array, LowDataError, Problem
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.core.names import Names
from lowdata_gym.core.policies import epsilon_greedy, table_policy
from lowdata_gym.core.policy import KnownPolicy
from lowdata_gym.core.simulator import Trail
from lowdata_gym.systems.system import BLUE, Behaviours
from lowdata_gym.systems.tabular import Outcomes, Table, Tabular

PARTS = ("heart_rate", "blood_pressure", "oxygen", "glucose", "antibiotic", "vasopressor", "ventilation", "diabetes")
LEVELS = (3, 3, 2, 5, 2, 2, 2, 2)
NORMAL = np.array([1, 1, 1, 2])
TREATMENTS = ("none", "V", "E", "E+V", "A", "A+V", "A+E", "A+E+V")
CONFOUNDERS = ("diabetes", "glucose")


class Sepsis(Tabular):
    """`LowData/Sepsis-v0`: bring four vital signs to normal, and then take the patient off all treatment.

    A state has the `PARTS`: the vitals' levels, the last step's treatments, and diabetes. The action is 4A + 2E + V,
    for the antibiotic, ventilation and the vasopressor. With three vitals abnormal the patient dies, for -1. With
    none, and no treatment, the patient is discharged, for 1.

    Args:
        hidden: The parts that are not seen, such as ("diabetes", "glucose").
        horizon: The most steps in an episode.
    """

    def __init__(self, hidden: Collection[str] | None = (), horizon: int = 20) -> None:
        super().__init__(ward())
        hidden = [hidden] if isinstance(hidden, str) else list(hidden or ())
        for name in set(hidden) - set(PARTS):
            raise unknown_name("part of the state called", str(name), PARTS)
        self.seen = np.flatnonzero([name not in hidden for name in PARTS])
        if not self.seen.size:
            raise LowDataError("Every part of the state is hidden; leave at least one.")
        if hidden:
            self.observe = functools.partial(np.take, indices=self.seen, axis=-1)
        self.problem = Problem(
            spaces.MultiDiscrete(np.take(LEVELS, self.seen)),
            spaces.Discrete(len(TREATMENTS)),
            known_horizon=horizon,
            deterministic=False,
            names=Names(tuple(PARTS[i] for i in self.seen), TREATMENTS),
        )

    starts = Tabular.drawn_starts

    def draw(self, axes: Any, trail: Trail) -> None:
        from matplotlib.colors import CenteredNorm

        steps = len(trail.states)
        chart = (trail.states[:, :4] - NORMAL).T
        axes.pcolormesh(np.arange(steps + 1), np.arange(5), chart, cmap="RdBu_r", norm=CenteredNorm(0, 2.5), ec="0.8")
        for vital, t in zip(*np.nonzero(chart), strict=True):
            axes.text(t + 0.5, vital + 0.5, "↑" if chart[vital, t] > 0 else "↓", ha="center", va="center")
        drug, t = np.nonzero(trail.states[1:, 4:7].T)
        axes.barh(4.7 + 0.7 * drug, 1, 0.45, t + 0.5, color=BLUE)
        outcome = {1: ", discharged", -1: ", died"}.get(int(trail.rewards.sum()), "")
        patient = "diabetic" if trail.states[0, -1] else "not diabetic"
        axes.set_yticks([*np.arange(4) + 0.5, *4.7 + 0.7 * np.arange(3)], [p.replace("_", " ") for p in PARTS[:7]])
        axes.set(xlim=(0, max(steps, 10)), ylim=(6.6, 0), xlabel=f"step ({patient}{outcome})")
        axes.xaxis.get_major_locator().set_params(integer=True)


def _moves(levels: int, *moves: tuple[int, int, float]) -> Array:
    """A vital's transition matrix, from its (level, next level, probability) moves. Otherwise it stays."""
    matrix = np.eye(levels)
    for level, reached, probability in moves:
        matrix[level, reached] += probability
        matrix[level, level] -= probability
    return matrix


def _up(levels: int, probability: float) -> Array:
    return _moves(levels, *((level, level + 1, probability) for level in range(levels - 1)))


def _down(levels: int, probability: float) -> Array:
    return _up(levels, probability)[::-1, ::-1]


def _drift(levels: int, probability: float) -> Array:
    return np.asarray(_up(levels, probability) + _down(levels, probability) - np.eye(levels))


def _antibiotic(given: int, before: int) -> Array:
    return _moves(3, (2, 1, 0.5)) if given else _moves(3, (1, 2, 0.1)) if before else np.eye(3)


def _vasopressor(given: int, before: int, diabetic: int) -> Array:
    if given:
        return _moves(3, (1, 2, 0.9), (0, 1, 0.5), (0, 2, 0.4)) if diabetic else _up(3, 0.7)
    return _down(3, 0.05 if diabetic else 0.1) if before else np.eye(3)


def _vitals(given: tuple[int, ...], before: tuple[int, ...], diabetic: int) -> Array:
    """The transition matrix of all four, which move independently. Treatments are in the order of `PARTS`."""
    (a, v, e), (last_a, last_v, last_e) = given, before
    heart_rate = _antibiotic(a, last_a) if a or last_a else _drift(3, 0.1)
    pressure = _antibiotic(a, last_a) @ _vasopressor(v, last_v, diabetic)
    if not (a or last_a or v or last_v):
        pressure = _drift(3, 0.1)
    oxygen = _up(2, 0.7) if e else _down(2, 0.1) if last_e else _drift(2, 0.1)
    glucose = _up(5, 0.5 * diabetic) if v else _drift(5, 0.3 if diabetic else 0.1)
    return functools.reduce(np.kron, [heart_rate, pressure, oxygen, glucose])


@functools.cache
def ward() -> Table:
    """The whole system."""
    states = np.indices(LEVELS).reshape(len(LEVELS), -1).T
    abnormal = (states[:, :4] != NORMAL).sum(axis=1)
    untreated = ~states[:, 4:7].any(axis=1)
    rewards = 1 * ((abnormal == 0) & untreated) - (abnormal >= 3)

    numbers = np.arange(len(states)).reshape(-1, *LEVELS[4:])
    flags = list(itertools.product((0, 1), repeat=3))
    blocks = []
    for (a, v, e), before, diabetic in itertools.product(flags, flags, (0, 1)):
        matrix = _vitals((a, v, e), before, diabetic)
        now, then = np.nonzero(matrix)
        action = np.full(len(now), 4 * a + 2 * e + v)
        blocks.append((numbers[now, *before, diabetic], action, matrix[now, then], numbers[then, a, v, e, diabetic]))
    state, action, probability, reached = map(np.concatenate, zip(*blocks, strict=True))
    outcomes = Outcomes(state, action, probability, reached, rewards[reached], rewards[reached] != 0)

    h, b, o, g, d = states[:, [0, 1, 2, 3, 7]].T
    middling = np.array([0.25, 0.5, 0.25])
    glucose = np.array([[0.05, 0.15, 0.6, 0.15, 0.05], [0.01, 0.05, 0.15, 0.6, 0.19]])
    start = np.where(d, 0.2, 0.8) * middling[h] * middling[b] * np.where(o, 0.8, 0.2) * glucose[d, g]
    start *= untreated & (rewards == 0)
    return Table(LEVELS, len(TREATMENTS), outcomes, start / start.sum())


@functools.cache
def behaviours() -> Behaviours:
    """Treat each vital that is abnormal; and the physician, who is right 19 times in 20."""
    h, b, o, _, _, _, _, d = np.indices(LEVELS)
    guideline = 4 * ((h == 2) | (b == 2)) + 2 * (o == 0) + ((b == 0) & (d == 0))
    best = ward().best_endless_actions(0.99)
    return Behaviours(epsilon_greedy(table_policy(guideline), 0.1), epsilon_greedy(table_policy(best), 0.05 * 8 / 7))


def imitations() -> Behaviours:
    """How often each behaviour takes each action, among patients who look alike without the `CONFOUNDERS`."""
    return Behaviours(*map(_imitation, behaviours()))


def _imitation(policy: KnownPolicy) -> KnownPolicy:
    system = Sepsis()
    visits = sum(system.occupancies(Actor.of(policy, system.problem), system.problem.horizon))
    seen = np.reshape(visits, (*LEVELS, -1)).sum(axis=tuple(map(PARTS.index, CONFOUNDERS))) + 1e-300
    return table_policy(seen / seen.sum(axis=-1, keepdims=True))
