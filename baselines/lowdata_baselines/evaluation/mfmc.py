"""Model-free Monte Carlo (Fonteneau, Murphy, Wehenkel and Ernst, 2010)."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from lowdata_baselines.evaluation.stages import Stages
from lowdata_baselines.neighbours.distance import Distance
from lowdata_gym.core import (
    Actor,
    Array,
    Estimate,
    LowDataError,
    Policy,
    Problem,
    Transitions,
    checked,
    columns,
    counting_number,
)
from lowdata_gym.core.estimate import LEVEL, mean_of
from lowdata_gym.core.figures import new_figure, plane_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WIDEST_GAPS = 0.25  # of the rows' spread. Up to here, intervals cover 85% on the systems of perf/accuracy.py.


@dataclass(frozen=True, eq=False, kw_only=True)
class ArtificialTrajectories(Estimate):
    """MFMC's estimate, with the trajectories behind it. Its interval is None where their bias would break it.

    Attributes:
        rows: The row used at each step, shape (p, T); -1 after a termination.
        gaps: The distance Δ jumped to reach that row; 0 after a termination.
    """

    rows: Array = field(repr=False)
    gaps: Array = field(repr=False)

    def plot(self, data: Transitions) -> "Figure":
        """The first few trajectories over the rows, and their states in time with each jump dotted."""
        (across, x), (up, y) = plane_of(data)
        following = plane_of(data.replace(observations=data.next_observations))[0][1]
        figure, (plane, course) = new_figure(columns=2)
        plane.scatter(x, y, s=6, color="0.8", linewidths=0, rasterized=True)
        for i, path in enumerate(self.rows[:6]):
            rows = path[path >= 0]
            colour = plane.plot(x[rows], y[rows], "o-", markersize=4, linewidth=0.8, label=f"{i + 1}")[0].get_color()
            time = np.arange(len(rows))
            course.plot([time, time + 1], [x[rows], following[rows]], "-o", color=colour, markersize=2)
            course.plot([time[1:]] * 2, [following[rows[:-1]], x[rows[1:]]], ":", color=colour)
        plane.set(xlabel=across, ylabel=up, title="Rows used, in order")
        plane.legend(title="trajectory", fontsize="small")
        course.set(xlabel="step", ylabel=across, title="Transitions (solid) and gaps (dotted)")
        return figure


def mfmc(
    data: Transitions,
    problem: Problem,
    policy: Policy,
    trajectories: int | None = None,
    *,
    level: float = LEVEL,
    rng: np.random.Generator | None = None,
) -> ArtificialTrajectories:
    """The mean return of p artificial trajectories, pieced together from rows that are each used once.

    At step t a trajectory takes the unused row nearest to (s, π(t, s)), collects its reward and moves to its
    next state. Trajectories take the start states in turn. Where the stage predicts what follows, step t takes
    a row of step t.

    Args:
        data: The n rows.
        problem: The starts, horizon T and discount.
        policy: The policy π.
        trajectories: p. The default is √(n / T) / 2 rounded down, at least 1, and raised to a multiple of the
            number of starts if that uses no more than a quarter of the rows.
        level: The confidence level of the interval.
        rng: For a stochastic policy.

    Examples:
        >>> data = ld.load("sin-system/uniform-400-v0")
        >>> round(lb.mfmc(data, ld.Problem.of(data), lambda state: -state / 2).value)
        2
    """
    problem = checked(data, problem)
    horizon, starts = problem.horizon, columns.length(problem.starts)
    count = _trajectories(data, horizon, starts, trajectories)
    actor, stages = Actor.of(policy, problem, rng), Stages(data, problem)
    rows, gaps = np.full((count, horizon), -1), np.zeros((count, horizon))
    for i in range(count):
        start = i % starts if count >= starts else (2 * i + 1) * starts // (2 * count)
        state = columns.take(problem.starts, slice(start, start + 1))
        for t in range(horizon):
            action, pool = actor(t, state), stages.at(t)
            row, gaps[i, t] = pool.distance.tree.use_nearest(pool.distance.known_points(state, action))
            if row < 0 and i and trajectories is None:  # the default rule asked for more than the rows allow
                return mfmc(data, problem, policy, i, level=level, rng=rng)
            if row < 0:
                raise LowDataError(
                    f"Trajectory {i + 1} of {count} found no unused row for action "
                    f"{problem.label(columns.take(action, 0))} at step {t}, of {len(data):,} rows in all; "
                    + (f"use trajectories={i} or fewer." if i else "more are needed.")
                )
            rows[i, t], state = pool.rows[row], columns.take(pool.successors, slice(row, row + 1))
            if pool.data.terminations[row]:
                break
    mean = mean_of(np.where(rows < 0, 0, data.rewards[rows]) @ problem.discount ** np.arange(horizon), level)
    interval, notes = mean.interval, list(stages.notes)
    if count % starts:
        notes.append(f"With trajectories={count}, the {starts} starts are not used equally.")
    if interval is not None and (doubt := _doubt(stages.at(0).distance, gaps[rows >= 0], count, interval)):
        interval = None
        notes.append(f"There is no interval, as {doubt}; see lb.evaluate.")
    return ArtificialTrajectories(mean.value, mean.returns, interval, tuple(notes), level, rows=rows, gaps=gaps)


def _doubt(distance: Distance, gaps: Array, count: int, interval: tuple[float, float]) -> str | None:
    """Why the spread of the trajectories is no measure of the error, if so.

    The bias grows with the gaps, and the standard error falls as 1 / √p.
    """
    size = np.linalg.norm(distance.rows.coordinates.std(axis=0))
    if gaps.mean() * math.sqrt(count) > (0 if distance.problem.deterministic else _WIDEST_GAPS * size):
        return "the gaps between rows bias the value by more than the trajectories' spread shows"
    if interval[0] == interval[1] and not distance.problem.deterministic:
        return "all trajectories earned the same"
    return None


def _trajectories(data: Transitions, horizon: int, starts: int, asked: int | None) -> int:
    if asked is None:
        asked = max(1, int(math.sqrt(len(data) / horizon) / 2))
        if 4 * (even := starts * math.ceil(asked / starts)) * horizon <= len(data):
            asked = even
    count = counting_number("trajectories", asked)
    if count * horizon > len(data) and (count > len(data) or not data.terminations.any()):
        most = len(data) // horizon
        raise LowDataError(
            f"{count:,} trajectories of {horizon:,} steps need {count * horizon:,} transitions, and the data has "
            f"{len(data):,}; "
            + (f"use trajectories={most} or fewer." if most else "shorten the horizon, or use lb.evaluate.")
        )
    return count
