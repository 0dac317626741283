"""Which model the data calls for."""

from collections.abc import Sequence

import numpy as np

from lowdata_baselines.models.factored import Factored
from lowdata_baselines.models.output import Fitting
from lowdata_baselines.models.posterior import UNIFORMS, Dynamics
from lowdata_baselines.models.rollouts import roll_out
from lowdata_baselines.models.smooth import Smooth
from lowdata_baselines.models.tabular import NOVELTY_OF_ONE_ROW, Tabular, pairs_of
from lowdata_baselines.neighbours.distance import Distance, distinct
from lowdata_baselines.neighbours.tree import Points, Tree
from lowdata_gym.core import Actor, Array, Column, LowDataError, Transitions, batched, columns, split

FEWEST_ROWS, MOST_MEASUREMENTS = 5, 200
_MOST_UNIQUE = 0.2  # of the rows, for a table to be tried. It estimates the chance that the next pair is new.
_TRIAL_PATHS, _MOST_UNSUPPORTED = 200, 0.05  # a table must support nearly all of some trajectories
_COMPARED, _DRAWS, _DECIMALS = 2000, 8, 5  # the rows, the draws for each and the agreement, in the Brier score
_FITTED_WHOLE = 400  # up to this many rows, nearly all are used to tune the kernel, whatever their order
_VISITING_PATHS = 50
_PILOT_ROWS, _PILOTED_FROM = 5000, 30_000
_NEAR_ROWS, _NEARNESS_POWER = 500.0, 6  # a row's priority halves every 60 ranks at first, and far ones keep a chance


def require_few_measurements(distance: Distance) -> None:
    """Raise for data that is too wide for any of the models."""
    if len(distance.scales) > MOST_MEASUREMENTS:
        raise LowDataError(
            f"A state and action have {len(distance.scales):,} measurements, and the limit is {MOST_MEASUREMENTS}; "
            "reduce them to the ones that matter, or use lb.fqi_pe."
        )


def chosen_dynamics(
    data: Transitions, distance: Distance, actors: Sequence[Actor], rng: np.random.Generator
) -> Dynamics:
    """The table if it covers the policies and predicts well; else the factored model, or the smooth one.

    A state that is one label has nothing to generalise by, so it always gets the table.
    With no `actors`, the table must cover random actions, and the smooth model spreads its detail evenly.
    """
    require_few_measurements(distance)
    pairs = pairs_of(distance)
    if not len(distance.scales):
        table = Tabular(data, distance, pairs, rng)
        is_better = Factored.suits(data, distance) and _is_too_thin(table, distance, actors, rng)
        return Factored(data, distance, rng) if is_better else table
    covering = _covering_table(data, distance, pairs, actors, rng)
    if covering is not None and not covering.noisiness:
        return covering
    smooth = smooth_dynamics(data, distance, actors, rng)
    return smooth if covering is None or _beats_table(smooth, data, distance, pairs, rng) else covering


def _at_random(distance: Distance, rng: np.random.Generator) -> Actor:
    """Any continuous action, or any discrete one that the data took."""
    if not distance.choices.size:
        return Actor.of(None, distance.problem, rng)
    count = len(distance.choices)
    policy = batched(lambda states: columns.take(distance.examples, rng.integers(count, size=columns.length(states))))
    return Actor.of(policy, distance.problem, rng)


def _covering_table(
    data: Transitions, distance: Distance, pairs: Array, actors: Sequence[Actor], rng: np.random.Generator
) -> Tabular | None:
    """The table, if measured states recur and the policy stays among them."""
    if (np.bincount(pairs) == 1).sum() >= _MOST_UNIQUE * len(data):
        return None
    table = Tabular(data, distance, pairs, rng)
    return table if _unsupported(table, distance, actors, rng) <= _MOST_UNSUPPORTED else None


def _is_too_thin(table: Tabular, distance: Distance, actors: Sequence[Actor], rng: np.random.Generator) -> bool:
    """Whether the policies meet pairs with too few rows. Without signs of noise, one row is enough."""
    if distance.problem.deterministic or not table.noisiness:
        return False
    excused = 0 if table.has_recurring_pairs else NOVELTY_OF_ONE_ROW
    return _unsupported(table, distance, actors, rng) > _MOST_UNSUPPORTED + excused


def _unsupported(table: Tabular, distance: Distance, actors: Sequence[Actor], rng: np.random.Generator) -> float:
    """The largest share of a policy's trajectories that leave the table."""
    tried = actors or [_at_random(distance, rng)]
    return float(max(roll_out(table, distance.problem, actor, _TRIAL_PATHS, rng).unsupported.mean() for actor in tried))


def smooth_dynamics(data: Transitions, distance: Distance, actors: Sequence[Actor], rng: np.random.Generator) -> Smooth:
    """The smooth model. If it cannot hold all the detail, it is fitted again with that where the policy goes."""
    if len(data) < FEWEST_ROWS:
        raise LowDataError(f"The data has {len(data)} rows, and fitting a model takes at least {FEWEST_ROWS}.")
    fitting = Fitting.of(distance, rng)
    guide = _pilot(data, distance, fitting) if actors and len(data) > _PILOTED_FROM else None
    if guide is None or not guide.is_intricate:
        guide = Smooth(data, distance, fitting)
        if not actors or not guide.is_intricate or len(data) <= _FITTED_WHOLE:
            return guide
    runs = [roll_out(guide, distance.problem, actor, _VISITING_PATHS, rng) for actor in actors]
    visited = columns.join([step for run in runs for step in run.visited])
    return Smooth(data, distance, fitting._replace(priority=_near_first(distance, distance.points(*visited), rng)))


def _pilot(data: Transitions, distance: Distance, fitting: Fitting) -> Smooth:
    """A fit to a few rows, with every action among them, which is enough to show where a policy goes."""
    of_each_action = np.unique(distance.rows.groups, return_index=True)[1]
    some = data[np.union1d(fitting.priority[:_PILOT_ROWS], of_each_action)]
    among = Distance(some, distance.problem, raw=False)
    return Smooth(some, among, Fitting.of(among, fitting.rng))


def _near_first(distance: Distance, visited: Points, rng: np.random.Generator) -> Array:
    """All rows, in a random order that favours those near the visited points, whatever their discrete action."""
    visited, rows = (points._replace(groups=0 * points.groups) for points in (visited, distance.rows))
    gaps = Tree(visited, distance.tree.cut, distance.tree.caps).nearest(rows)[1][:, 0]
    ranks = np.argsort(np.argsort(gaps.round(7), kind="stable"))  # rounded, so that units break no ties
    return np.argsort((ranks + _NEAR_ROWS) ** _NEARNESS_POWER * rng.standard_exponential(len(ranks)))


def _beats_table(smooth: Smooth, data: Transitions, distance: Distance, pairs: Array, rng: np.random.Generator) -> bool:
    """Whether the model's next states have a lower Brier score than those of a table that leaves each row out.

    The score is Σ p² - 2 p(what happened), with each p estimated from draws or from counts.
    """
    counts = np.bincount(pairs)
    rows = rng.permutation(np.flatnonzero(counts[pairs] > 1))[:_COMPARED]
    states, actions = columns.take((data.observations, data.actions), np.tile(rows, _DRAWS))
    simulated = smooth.step(states, actions, rng.random((_DRAWS * len(rows), UNIFORMS)), None)

    def described(successors: Column, ended: Array) -> Array:
        numbers, labels = split(distance.problem.observation_space, successors)
        return np.column_stack([(numbers / distance.scales[: numbers.shape[1]]).round(_DECIMALS), labels, ended])

    lines = [described(data.next_observations, data.terminations), described(simulated.states, simulated.terminations)]
    happened, draws = np.split(distinct(np.vstack(lines))[1], [len(data)])
    draws = draws.reshape(_DRAWS, -1)
    smooth_score = (draws == np.roll(draws, 1, axis=0)).mean() - 2 * (draws == happened[rows]).mean()

    outcomes = distinct(np.column_stack([pairs, happened]))[1]
    alike = np.bincount(outcomes)[outcomes]  # the rows with each row's pair and outcome
    others = counts[pairs[rows]] - 1
    squared_counts = np.bincount(pairs, alike)[pairs[rows]] - 2 * alike[rows] + 1
    table_score = np.mean(squared_counts / others**2 - 2 * (alike[rows] - 1) / others)
    return bool(smooth_score < table_score)
