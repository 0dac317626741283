"""Cautious generalisation in reinforcement learning (Fonteneau, Murphy, Wehenkel and Ernst, 2010)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lowdata_baselines.guarantees.assumptions import Assumed, discrete_actions
from lowdata_baselines.guarantees.recursion import Recursion, places
from lowdata_baselines.neighbours.tree import Tree, ungrouped
from lowdata_gym.core import Array, LowDataError, Problem, Transitions


@dataclass(frozen=True)
class Plan:
    """An open-loop policy with a guarantee. Call it as `plan(t, state)`.

    Attributes:
        actions: The action for each step.
        lower_bound: What following them surely earns.
        rows: The artificial trajectory that proves it.
    """

    actions: tuple[int, ...]
    lower_bound: float
    rows: tuple[int, ...]

    def __call__(self, t: int, state: Any = None) -> int:
        if not 0 <= t < len(self.actions):
            raise LowDataError(f"The plan has steps 0 to {len(self.actions) - 1}, not step {t}.")
        return self.actions[t]


def cgrl(data: Transitions, problem: Problem, *, rng: np.random.Generator | None = None) -> Plan:
    """The sequence of actions with the largest Lipschitz lower bound on its return.

    The problem must be deterministic, with one start, discrete actions, true Lipschitz constants and no
    termination. `rng` is unused; every baseline accepts it.
    """
    if isinstance(problem, Problem):
        discrete_actions(problem)
    assumed = Assumed(data, problem)
    order = assumed.successor_tree.order
    return best_plan(assumed, assumed.successors[order], places(order))


def best_plan(assumed: Assumed, successors: Array, place: Array) -> Plan:
    """`cgrl` on what has been checked. Row l's next state is `successors[place[l]]`."""
    start, later = ungrouped(assumed.open_loop()[0]), ungrouped(successors)
    # The action is free, so every row is a neighbour, and choosing a row chooses its action.
    recursion = Recursion(Tree(ungrouped(assumed.states)), assumed.rewards, assumed.problem.discount, place)
    bound = recursion.run(assumed.slopes(), lambda t: later if t else start)
    rows = recursion.path()
    rows += rows[-1:] * (assumed.problem.horizon - len(rows))  # at a discount of 0, later steps do not count
    return Plan(tuple(assumed.data.actions.ravel()[list(rows)].astype(int).tolist()), bound.item(), rows)
