"""What pairs of rows say about the Lipschitz constants."""

from typing import NamedTuple

import numpy as np

from lowdata_baselines.guarantees.pairs import NEAREST, Pairing, Runs, Slope, Table
from lowdata_baselines.guarantees.rounding import Rounding
from lowdata_baselines.neighbours.distance import Distance
from lowdata_baselines.neighbours.tree import Points, Tree
from lowdata_gym.core import Array, Lipschitz, LowDataError, Problem, Transitions, checked

ALL_PAIRS = 20_000
"""Up to this many rows, every pair is compared. That takes about a fifth of a second."""
SPREAD = 1000


class Underestimate(NamedTuple):
    """The least that the constants can be. The true ones are larger, so bounds built on these can be false."""

    dynamics_at_least: float
    reward_at_least: float


def smallest_lipschitz(data: Transitions, problem: Problem) -> Underestimate:
    """The smallest Lipschitz constants that the data allows: an underestimate, which nothing uses unasked.

    Rows are compared as for every guarantee: in all pairs up to 20,000 rows, allowing for rounding. The constants
    are infinite if one state and action had two outcomes that rounding cannot explain.

    Args:
        data: The rows.
        problem: Their problem.

    Examples:
        >>> data = ld.sample(gym.make("LowData/AdditiveToy-v0"), 50, seed=0)
        >>> round(lb.smallest_lipschitz(data, ld.Problem.of(data)).dynamics_at_least, 3)
        1.0
    """
    problem = checked(data, problem)
    evidence = Evidence(Distance(data, problem, raw=True).tree, Rounding(data, problem))
    slopes = evidence.steepest(evidence.usual_pairs(), Lipschitz(0, 0))
    return Underestimate(*(0.0 if slope is None else slope.value for slope in slopes))


class Evidence:
    """The rows as a test of the constants.

    Attributes:
        complete: Whether `usual_pairs` are all the pairs.
    """

    def __init__(self, tree: Tree, rounding: Rounding) -> None:
        self._tree, self._rounding, self._pairing = tree, rounding, Pairing(tree)
        self.complete = len(tree.order) <= ALL_PAIRS
        self._errors = rounding.excused()
        values, errors = rounding.values, self._errors
        if labels := len(tree.caps) - rounding.actions.stop:
            values = np.vstack([tree.rows.coordinates.T[:labels], values])
            errors = np.vstack([np.zeros((labels, len(tree.order))), errors])
        widths = tree.cut, len(tree.caps) - tree.cut, rounding.states.stop, 1
        self._table = Table(values, errors, widths, tree.caps, tree.order)
        self._used = np.zeros(0, int)
        self._all_used = True

    def usual_pairs(self) -> Runs:
        return self._pairing.every_pair() if self.complete else self._pairing.near_and_far(SPREAD)

    def steepest(self, runs: Runs, constants: Lipschitz) -> list[Slope | None]:
        """The steepest pair above L_f, and above L_r. A slope is infinite where no distance can explain it."""
        slopes = self._table.steepest(runs, (constants.dynamics, constants.reward))
        return [slope and self._infinite_if_repeated(slope) for slope in slopes]

    def _infinite_if_repeated(self, slope: Slope) -> Slope:
        rounded = self._rounding.is_rounded(slope.rows)
        return Slope(np.inf, slope.rows) if self._repeated(slope) and not rounded else slope

    def _repeated(self, slope: Slope) -> bool:
        return bool(np.array_equal(*self._tree.rows.coordinates[list(slope.rows)]))

    def refuse_contradictions(self, constants: Lipschitz, rows: Array | None = None) -> None:
        """Raise if a pair breaks the constants: one of the usual pairs, or of `rows` with every other."""
        runs = self.usual_pairs() if rows is None else self._pairing.against_all(rows)
        for name, slope in zip(("dynamics", "reward"), self.steepest(runs, constants), strict=True):
            if slope is None:
                continue
            stated = getattr(constants, name)
            digits = 6 if slope.value > stated * (1 + 1e-5) else 15  # enough to tell the two apart
            need = f"need a Lipschitz constant {name} >= {slope.value:.{digits}g}, and the problem states {stated:g}"
            if self._repeated(slope):
                outcome = "next state" if name == "dynamics" else "reward"
                need = f"have the same state and action but differ in {outcome}, so the system seems noisy"
            raise LowDataError(
                f"Rows {slope.rows[0]} and {slope.rows[1]} {need}. Correct the constants or the rows; or, if the "
                "numbers are less exact than their digits show, give precision=."
            )

    def vet(self, constants: Lipschitz, rows: Array) -> None:
        """Compare the rows that an answer rests on with every other. The first count most."""
        if self.complete:
            return
        rows = rows[np.sort(np.unique(rows, return_index=True)[1])]
        fresh = rows[~np.isin(rows, self._used)]
        room = ALL_PAIRS - len(self._used)
        self.refuse_contradictions(constants, fresh[:room])
        self._used = np.append(self._used, fresh[:room])
        self._all_used &= len(fresh) <= room

    def notes(self) -> list[str]:
        """What was compared, where that is not everything."""
        if self.complete:
            return []
        used = f"the {len(self._used):,} that" if self._all_used else f"{len(self._used):,} of those that"
        used = f"{used} the answer rests on and " if len(self._used) else ""
        return [
            f"Not every pair of the {len(self._tree.order):,} rows was checked against the constants. Each row was "
            f"compared with its {NEAREST} nearest, and {used}{SPREAD:,} spread evenly were compared with all."
        ]

    def allows(self, constants: Lipschitz, query: Points, successors: Array, rewards: Array) -> Array:
        """For each outcome at one state and action, rounded as the rows are, whether they allow it."""
        values = np.vstack([query.coordinates.T.repeat(len(rewards), axis=1), successors.T, rewards])
        errors = self._errors.max(axis=1, keepdims=True)
        rows = self._pairing.group(query.groups[0])
        return self._table.allows(values, errors, rows, (constants.dynamics, constants.reward))
