"""Cautious generalisation in reinforcement learning (Fonteneau, Murphy, Wehenkel and Ernst, 2010)."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lowdata_baselines.guarantees.assumptions import Assumed, discrete_actions
from lowdata_baselines.guarantees.sequences import BestSequences
from lowdata_baselines.neighbours.tree import Tree, places, ungrouped
from lowdata_gym.core import Array, LowDataError, Problem, Transitions


@dataclass(frozen=True)
class Plan:
    """An open-loop policy with a guarantee. Call it as `plan(t, state)`.

    Attributes:
        actions: The action for each step.
        lower_bound: What following them surely earns.
        rows: The artificial trajectory that proves it.
        notes: Sentences on what was assumed and checked.
    """

    actions: tuple[int, ...]
    lower_bound: float
    rows: tuple[int, ...]
    notes: tuple[str, ...] = field(default=(), compare=False)

    def __call__(self, t: int, state: Any = None) -> int:
        if not 0 <= t < len(self.actions):
            raise LowDataError(f"The plan has steps 0 to {len(self.actions) - 1}, not step {t}.")
        return self.actions[t]


def cgrl(data: Transitions, problem: Problem, *, rng: np.random.Generator | None = None) -> Plan:
    """The sequence of actions with the largest Lipschitz lower bound on its return.

    The problem must be deterministic, with one start, discrete actions, true Lipschitz constants and no
    termination. The bound allows for the rounding of the data.

    Args:
        data: The rows.
        problem: Their problem.
        rng: Unused; every baseline accepts it.

    Examples:
        >>> data = ld.load("additive-toy/start-v0")
        >>> round(lb.cgrl(data, ld.Problem.of(data)).lower_bound, 2)
        -1.75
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
    tree = Tree(ungrouped(assumed.states))
    best = BestSequences(assumed.recursion(assumed.rewards[None]), tree, lambda t: later if t else start, place)
    rows = best.choices.path(0)
    assumed.vet(np.array(rows))
    rows += rows[-1:] * (assumed.problem.horizon - len(rows))  # at a discount of 0, later steps do not count
    actions = assumed.data.actions.ravel()[list(rows)].astype(int)
    return Plan(tuple(actions.tolist()), best.values.item(), rows, assumed.notes())
