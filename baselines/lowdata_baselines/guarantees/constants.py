"""What pairs of rows say about the Lipschitz constants."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lowdata_baselines.neighbours.distance import Distance
from lowdata_baselines.neighbours.tree import Tree
from lowdata_gym.core import Array, LowDataError, Problem, Transitions, checked, split

PAIRS = 40_000
_SPREAD = 1000
_CHUNK = 2_000_000


class Slope(NamedTuple):
    """The ratio of change to distance between two rows."""

    value: float
    rows: tuple[int, int]


class Underestimate(NamedTuple):
    """The least that the constants can be. The true ones are larger, so bounds built on these can be false."""

    dynamics_at_least: float
    reward_at_least: float


def smallest_lipschitz(data: Transitions, problem: Problem) -> Underestimate:
    """The smallest Lipschitz constants that the data allows: an underestimate, which nothing uses unasked.

    Up to 3,000 rows every pair is compared, and beyond that each row with its nearest. The constants are
    infinite if one state and action had two outcomes.
    """
    problem = checked(data, problem)
    tree = Distance(data, problem, raw=True).tree
    outcomes = [split(problem.observation_space, data.next_observations)[0], data.rewards[:, None]]
    pairs = close_pairs(tree, outcomes, 9_000_000)
    noise = [1e-12 * np.abs(values).max(initial=0) for values in outcomes]
    return Underestimate(*(steepest(pairs, values, floor).value for values, floor in zip(outcomes, noise, strict=True)))


class Pairs(NamedTuple):
    """Pairs of rows, and the distance within each."""

    first: Array
    second: Array
    distances: Array


def close_pairs(tree: Tree, outcomes: list[Array], budget: int = PAIRS) -> Pairs:
    """Each row with its nearest in its group: all of them while `budget` pairs allow, and at least three."""
    rows = np.arange(len(tree.order))
    found, distances = tree.own_nearest(min(len(rows), max(4, budget // len(rows))))
    if len(rows) > found.shape[1] and (distances[:, 1] == 0).any():  # exact repeats would hide other neighbours
        lines = np.column_stack([*tree.rows, *outcomes])
        rows = np.unique(lines.view(f"V{lines.strides[0]}").ravel(), return_index=True)[1]
        thinned = Tree(tree.rows.take(rows), tree.cut, tree.caps)
        found, distances = thinned.own_nearest(min(len(rows), max(4, budget // len(rows))))
    first, column = np.nonzero((found >= 0) & (found != np.arange(len(rows))[:, None]))
    return Pairs(rows[first], rows[found[first, column]], distances[first, column])


def worst_pairs(tree: Tree, values: Array, constant: float) -> Pairs:
    """For each line of `values`, the pair most over `constant` × distance: any row, with one of some spread evenly.

    Tight constants make many rows tie, which no search can prune, so asking from every row would be slow.
    """
    some = tree.order[:: -(-len(tree.order) // _SPREAD)]
    envelope, found = tree.envelope(tree.rows.take(some), values, constant)
    worst = (envelope - values[:, some]).argmax(axis=1)
    first, second = some[worst], tree.order[found[np.arange(len(values)), worst]]
    return Pairs(first, second, tree.distance(tree.rows.coordinates[first], tree.rows.coordinates[second]))


def steepest(pairs: Pairs, values: Array, slack: float) -> Slope:
    """The pair with the largest change in `values`, shape (n, d), for its distance. `slack` is no change."""
    best = Slope(0.0, (0, 0))
    for part, changes in _changes(pairs, values):
        with np.errstate(divide="ignore", invalid="ignore"):
            slopes = np.where(changes > slack, changes / part.distances, 0)
        at = int(slopes.argmax())
        best = max(best, Slope(float(slopes[at]), (int(part.first[at]), int(part.second[at]))))
    return best


def breaking(pairs: Pairs, values: Array, constant: float, slack: float) -> Slope | None:
    """The steepest pair whose change is more than `constant` × distance + `slack`, if there is one."""
    wrong = [changes > constant * part.distances * (1 + 1e-9) + slack for part, changes in _changes(pairs, values)]
    if not any(map(np.any, wrong)):
        return None
    return steepest(Pairs(*(column[np.concatenate(wrong)] for column in pairs)), values, 0)


def contradiction(slope: Slope, name: str, stated: float) -> LowDataError:
    """The refusal of a constant that two rows break."""
    first, second = sorted(slope.rows)
    if slope.value == np.inf:
        need = (
            f"have the same state and action but differ in {name}, so no Lipschitz constant fits: the system is noisy"
        )
    else:
        need = f"need a Lipschitz constant {name} >= {slope.value:.6g}, and the problem states {stated:.6g}"
    return LowDataError(f"Rows {first} and {second} {need}. Correct the constants or the rows.")


def _changes(pairs: Pairs, values: Array) -> Iterator[tuple[Pairs, Array]]:
    step = max(1, _CHUNK // max(1, values.shape[1]))
    for start in range(0, len(pairs.first), step):
        part = Pairs(*(column[start : start + step] for column in pairs))
        change = values.take(part.first, axis=0) - values.take(part.second, axis=0)
        yield part, np.sqrt(np.einsum("ij,ij->i", change, change))
