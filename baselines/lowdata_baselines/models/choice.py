"""Which model the data calls for."""

import numpy as np

from lowdata_baselines.models.regimes import Setting
from lowdata_baselines.models.rollouts import roll_out
from lowdata_baselines.models.smooth import Smooth
from lowdata_baselines.models.surroundings import Surroundings
from lowdata_baselines.models.tabular import Tabular, pairs_of
from lowdata_baselines.models.worlds import DICE, Model
from lowdata_baselines.neighbours.distance import Distance, distinct
from lowdata_baselines.neighbours.tree import Points, Tree
from lowdata_gym.core import Actor, Array, LowDataError, Transitions, columns, split

FEWEST_ROWS, MOST_MEASUREMENTS = 5, 200
_COMPARED, _DRAWS = 2000, 8


def chosen_model(data: Transitions, distance: Distance, actor: Actor, rng: np.random.Generator) -> Model:
    """The table where nothing is measured, or where it covers the policy and predicts better; else the smooth model."""
    if len(distance.scales) > MOST_MEASUREMENTS:
        raise LowDataError(
            f"A state and action have {len(distance.scales):,} measurements, and the limit is {MOST_MEASUREMENTS}; "
            "reduce them to the ones that matter, or use lb.fqi_pe."
        )
    pairs, problem, table = pairs_of(distance), distance.problem, None
    if not len(distance.scales):
        return Tabular(data, distance, pairs, rng)
    if (np.bincount(pairs) == 1).sum() < 0.2 * len(data):
        table = Tabular(data, distance, pairs, rng)
        if roll_out(table, problem, actor, 200, rng).lostness.mean() > 0.05:
            table = None
        elif not table.noisiness:
            return table
    if len(data) < FEWEST_ROWS:
        raise LowDataError(f"The data has {len(data)} rows, and fitting a model takes at least {FEWEST_ROWS}.")
    setting = Setting(Surroundings(distance), rng.permutation(len(data)), rng)
    model = Smooth(data, distance, setting)
    if model.is_intricate and len(data) > 400:  # fit again, with the detail where the policy goes
        visited = distance.points(*columns.join(roll_out(model, problem, actor, 50, rng).visited))
        model = Smooth(data, distance, setting._replace(preference=_near_first(distance, visited, rng)))
    return model if table is None or _beats_table(model, data, distance, pairs, rng) else table


def _near_first(distance: Distance, visited: Points, rng: np.random.Generator) -> Array:
    """All rows, in a random order that favours those near the visited points, whatever their discrete action."""
    visited, rows = (points._replace(groups=0 * points.groups) for points in (visited, distance.rows))
    gaps = Tree(visited, distance.tree.cut, distance.tree.caps).nearest(rows)[1][:, 0]
    ranks = np.argsort(np.argsort(gaps.round(7), kind="stable"))
    return np.argsort((ranks + 500.0) ** 6 * rng.standard_exponential(len(ranks)))


def _beats_table(model: Smooth, data: Transitions, distance: Distance, pairs: Array, rng: np.random.Generator) -> bool:
    """Whether the model's next states have a lower Brier score than those of a table that leaves each row out."""
    space, counts = distance.problem.observation_space, np.bincount(pairs)
    rows = rng.permutation(np.flatnonzero(counts[pairs] > 1))[:_COMPARED]
    states, actions = columns.take((data.observations, data.actions), np.tile(rows, _DRAWS))
    drawn = model.step(states, actions, rng.random((_DRAWS * len(rows), DICE)), None)
    lines = [
        np.column_stack([(numbers / distance.scales[: numbers.shape[1]]).round(5), labels, ended])
        for (numbers, labels), ended in (
            (split(space, data.next_observations), data.terminations),
            (split(space, drawn.states), drawn.terminations),
        )
    ]
    seen, draws = np.split(distinct(np.vstack(lines))[1], [len(data)])
    draws = draws.reshape(_DRAWS, -1)
    ours = (draws == np.roll(draws, 1, axis=0)).mean() - 2 * (draws == seen[rows]).mean()
    kinds = distinct(np.column_stack([pairs, seen]))[1]
    same, others = np.bincount(kinds)[kinds], counts[pairs[rows]] - 1
    squares = np.bincount(pairs, same)[pairs[rows]] - 2 * same[rows] + 1
    return bool(ours < np.mean(squares / others**2 - 2 * (same[rows] - 1) / others))
