"""Measuring until a plan is proven optimal."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium as gym
import numpy as np

import lowdata_gym as ld
from lowdata_baselines.guarantees.assumptions import Assumed, discrete_actions, stated_assumptions
from lowdata_baselines.guarantees.cgrl import Plan
from lowdata_baselines.sampling.next_sample import RULES, next_sample, require_tolerance
from lowdata_baselines.sampling.optimism import Outlook
from lowdata_gym.core import Array, LowDataError, Problem, Transitions
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.core.figures import new_figure
from lowdata_gym.core.progress import progress_bar
from lowdata_gym.data.recording.writer import require_hdf5_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Stage(NamedTuple):
    """What was proven with some number of rows."""

    rows: int
    gap: float
    lower_bound: float


@dataclass(frozen=True, eq=False)
class SamplingRun:
    """The outcome of `sample_until_optimal`.

    Attributes:
        plan: The best plan, with its lower bound.
        gap: The most that it can lose to the optimum.
        proven: Whether the gap is within the tolerance. If not, the budget ran out, or the data's precision
            can prove no more, which `notes` then say.
        samples: The number of rows that this run measured.
        data: All rows, the given ones first.
        history: The stage before the first measurement, and after each.
        notes: Sentences on what was assumed and checked, and on why there is no proof.
    """

    plan: Plan
    gap: float
    proven: bool
    samples: int
    data: Transitions = field(repr=False)
    history: list[Stage] = field(repr=False)
    notes: tuple[str, ...] = ()

    def plot(self) -> "Figure":
        """The gap against the number of rows."""
        figure, (axes,) = new_figure()
        rows, gaps, _ = np.array(self.history).T
        axes.step(rows, gaps, where="post")
        axes.set_yscale("symlog", linthresh=max(gaps[np.isfinite(gaps)].max(initial=1) * 1e-8, 0.01))
        axes.set(xlabel="transitions", ylabel="guaranteed gap", ylim=(0, None))
        return figure


def sample_until_optimal(
    source: gym.Env[Any, Any] | Callable[[Array, int], Any],
    data: Transitions | None,
    problem: Problem,
    tolerance: float = 0.01,
    budget: int = 100,
    path: str | os.PathLike[str] | None = None,
    *,
    rule: str | Callable[..., tuple[Any, int]] = "optimistic",
    progress: bool | None = None,
    rng: np.random.Generator | None = None,
) -> SamplingRun:
    """Measure where the rule says, until CGRL's plan is within `tolerance` of the optimum or the budget is spent.

    The assumptions are those of `cgrl`. It also stops where the rounding of the measurements keeps the gap above
    the tolerance. A row that contradicts the assumptions is saved, and then raises. A reading that is NaN or infinite
    raises and is no row, so the next call measures it again. Any exception from the loop carries the rows so far as
    its attribute `data`.

    Args:
        source: A LowData environment, or a function `(state, action)` that gives `(reward, next_state)`.
        data: The rows to start from, or None.
        problem: The problem.
        tolerance: The gap that is good enough.
        budget: The most rows to measure in this call.
        path: A file that takes the starting rows, and each new row as it arrives. If it exists, the run goes on
            from its rows.
        rule: A rule of `next_sample`, or a sampler `(data, problem, *, rng)` that gives `(state, action)`.
        progress: Whether to show progress; by default, on a terminal.
        rng: For the rule.

    Examples:
        >>> env = gym.make("LowData/AdditiveToy-v0")
        >>> np.ravel(lb.sample_until_optimal(env, None, ld.Problem.of(env)).plan.actions).tolist()
        [4, 4, 4]
    """
    discrete_actions(problem)
    stated_assumptions(problem)
    require_tolerance(tolerance)
    if not isinstance(budget, int | np.integer) or budget < 0:
        raise LowDataError(f"budget must be a whole number of at least 0, not {budget!r}.")
    if isinstance(rule, str) and rule not in RULES:
        raise unknown_name("rule", rule, RULES)
    measure, rng = _measurer(source, problem), np.random.default_rng(rng)
    data = Transitions([], [], [], [], problem=problem) if data is None else data
    with contextlib.ExitStack() as stack:
        writer = None
        notes: tuple[str, ...] = ()
        if path is not None:
            writer, data, notes = _opened(Path(path).expanduser().resolve(), data, problem)
            stack.enter_context(writer)
        advance = stack.enter_context(progress_bar("Sampling", max(budget, 1), progress))
        given, outlook = len(data), None
        history: list[Stage] = []
        try:
            while True:
                if len(data):
                    outlook = Outlook(Assumed(data, problem, vetted=len(data) - 1 if history else 0))
                    history.append(Stage(len(data), outlook.gap, outlook.plan.lower_bound))
                done = outlook is not None and (outlook.proves(tolerance) or outlook.is_stuck(tolerance))
                if done or len(data) - given == budget:
                    break
                state, action = _next(rule, outlook, data, problem, tolerance, rng)
                row = measure(state, action)
                if not _is_finite(row).all():
                    raise LowDataError(
                        f"Action {action} in state {state} gave the reward {row.rewards[0]} and the next state "
                        f"{row.next_observations[0]}, which is no measurement and is not kept. Call again to go on."
                    )
                if writer is not None:
                    _write(writer, row)
                data = ld.concatenate([data, row]) if len(data) else row
                advance(f"gap {outlook.gap:.4g}" if outlook else "")
            if outlook is not None and len(data) > given:  # a later row can show that the earlier are more exact
                outlook = Outlook(Assumed(data, problem))
        except BaseException as error:
            vars(error)["data"] = data
            raise
    if outlook is None:
        raise LowDataError("With no rows and a budget of 0 there is no plan.")
    return SamplingRun(
        outlook.plan,
        outlook.gap,
        outlook.proves(tolerance),
        len(data) - given,
        data.replace(problem=problem),
        history,
        (*notes, *outlook.notes(tolerance)),
    )


def _next(
    rule: Any, outlook: Outlook | None, data: Transitions, problem: Problem, tolerance: float, rng: np.random.Generator
) -> tuple[Any, int]:
    if callable(rule):
        return rule(data, problem, rng=rng)  # type: ignore[no-any-return]
    found = outlook.first_gap(tolerance) if outlook and rule == "optimistic" else None
    return found or next_sample(data, problem, rule, rng=rng)


def _measurer(source: Any, problem: Problem) -> Callable[[Any, int], Transitions]:
    """A function from a state and an action to their row."""
    shape = problem.observation_space.shape or ()
    if isinstance(source, gym.Env):
        is_noisy = Problem.of(source).deterministic is False
        stated_assumptions(Problem.of(source, lipschitz=problem.lipschitz, deterministic=not is_noisy))
        ld.sample_at(source, problem.starts[:1], [discrete_actions(problem).start])  # refuses one that cannot be placed
        return lambda state, action: ld.sample_at(source, [np.reshape(state, shape)], [action])
    if not callable(source):
        raise LowDataError(
            f"The source is an environment or a function (state, action) -> (reward, next_state), not {source!r}."
        )

    def measure(state: Array, action: int) -> Transitions:
        answer = source(np.array(state, float).reshape(shape), int(action))
        if isinstance(answer, Transitions):
            return answer
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise LowDataError(f"The measuring function must return (reward, next_state), not {answer!r}.")
        is_swapped = np.ndim(answer[0]) > np.ndim(answer[1])
        reward, following = answer[::-1] if is_swapped else answer
        return Transitions(
            [np.reshape(state, shape)], [action], [reward], [np.array(following, float)], problem=problem
        )

    return measure


def _opened(path: Path, data: Transitions, problem: Problem) -> tuple[ld.Writer, Transitions, tuple[str, ...]]:
    """A writer that continues `path`; all rows, those in it and then those of `data` that it lacked; and notes."""
    require_hdf5_name(path)
    try:
        stored = ld.load(path)
    except FileNotFoundError:
        ld.save(stored := data.replace(problem=problem), path)

    def keys(rows: Transitions) -> list[bytes]:
        parts = (rows.observations, rows.actions, rows.rewards, rows.next_observations)
        return [np.hstack([np.ravel(part[i]) for part in parts], dtype=float).tobytes() for i in range(len(rows))]

    known = set(keys(stored))
    lacking = data[np.array([key not in known for key in keys(data)], bool)]
    everything = ld.concatenate([stored, lacking]) if len(lacking) else stored
    writer = ld.Writer(path, stored.observation_space, stored.action_space, mode="append", sync=True)
    _write(writer, lacking)
    if (finite := _is_finite(everything)).all():
        return writer, everything, ()
    return writer, everything[finite], (f"{(~finite).sum():,} rows of {path.name} hold NaN or ∞, and were left out.",)


def _write(writer: ld.Writer, rows: Transitions) -> None:
    parts = rows.observations, rows.actions, rows.rewards, rows.next_observations, rows.terminations
    for row in zip(*parts, strict=True):
        writer.add(*row)


def _is_finite(rows: Transitions) -> Array:
    parts = (rows.observations, rows.rewards, rows.next_observations)
    return np.asarray(np.all([np.isfinite(part).all(axis=tuple(range(1, part.ndim))) for part in parts], axis=0))
