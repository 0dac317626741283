"""What every guarantee rests on, checked once."""

from functools import cached_property

import numpy as np
from gymnasium import spaces

from lowdata_baselines.guarantees.constants import Evidence
from lowdata_baselines.guarantees.recursion import Recursion
from lowdata_baselines.guarantees.rounding import Rounding
from lowdata_baselines.neighbours.distance import Distance, distinct
from lowdata_baselines.neighbours.tree import Tree, ungrouped
from lowdata_gym.core import Array, Lipschitz, LowDataError, NotApplicable, Problem, Transitions, checked, split

LONGEST_HORIZON = 100_000
MOST_CHOICES = 1_000_000_000  # steps × rows, as each step keeps a best row for each row
_NOISE = 1e-13  # the share of the numbers' size that float64 arithmetic can move a bound by


class Assumed:
    """Data from a deterministic Lipschitz system that never terminates, as far as the data can show.

    Args:
        data: The rows.
        problem: Their problem.
        noise_allowed: For the bounds that hold in expectation.
        vetted: The number of leading rows that are already known to agree with each other.

    Attributes:
        states: The rows' states, flat.
        successors: Their next states.
        starts: The distinct start states.
        start_shares: The probability of each.
        start_error: How far the starts can be off, as they may have been read from rounded rows.
        horizon: The steps that count; 1 at a discount of 0.
        rounding: The error in each stored number.
        evidence: The rows as a test of the constants.
    """

    def __init__(self, data: Transitions, problem: Problem, noise_allowed: bool = False, vetted: int = 0) -> None:
        self.data, self.problem = data, (problem := checked(data, problem))
        self.lipschitz = stated_assumptions(problem, noise_allowed)
        if (ended := np.flatnonzero(data.terminations)).size:
            raise NotApplicable(
                f"{len(ended):,} rows are terminated, first row {ended[0]}. The value jumps at a termination, so "
                "Lipschitz bounds do not hold; use lb.evaluate."
            )
        self.horizon = problem.horizon if problem.discount else 1
        if self.horizon * len(data) > MOST_CHOICES:
            raise LowDataError(
                f"A horizon of {self.horizon:,} over {len(data):,} rows passes the limit of {MOST_CHOICES:,} for "
                "steps × rows; give a shorter horizon=, or fewer rows."
            )
        self.distance, self.rewards = Distance(data, problem), data.rewards
        self.states, self.successors, starts = (
            split(problem.observation_space, column)[0]
            for column in (data.observations, data.next_observations, problem.starts)
        )
        self.starts, which = distinct(starts)
        self.start_shares = np.bincount(which) / len(which)
        self.rounding = Rounding(data, problem)
        first = np.flatnonzero(data.timesteps == 0)
        read = first[np.isin(self.states[first], self.starts).all(axis=1)]
        self.start_error = float(self.rounding.by_row.inputs[read].max(initial=0))
        self.evidence = Evidence(self.distance.tree, self.rounding)
        if problem.deterministic:
            self.evidence.refuse_contradictions(self.lipschitz, np.arange(vetted, len(data)) if vetted else None)

    @cached_property
    def successor_tree(self) -> Tree:
        """The next states. Searching from them in this tree's order keeps memory access local."""
        return Tree(ungrouped(self.successors))

    def recursion(self, rewards: Array, policy_lipschitz: float = 0.0) -> Recursion:
        """The recursion on the rows' `rewards`, which are negated on the lines for an upper bound."""
        discount = float(self.problem.discount)
        growth = discount * self.lipschitz.dynamics * (1 + policy_lipschitz)
        slopes = [float(self.lipschitz.reward)]
        while len(slopes) < self.horizon:  # it overflows to ∞, never to NaN
            slopes.append(float(self.lipschitz.reward) + float(growth) * slopes[-1])
        return Recursion(rewards, self.rounding.by_row, self.start_error, slopes[::-1], discount, policy_lipschitz)

    def vet(self, rows: Array) -> None:
        """Raise if a row that an answer rests on contradicts any other."""
        self.evidence.vet(self.lipschitz, rows)

    def notes(self) -> tuple[str, ...]:
        """Sentences on what was assumed, and on what has been checked so far."""
        return (*self.problem.notes, *self.rounding.notes(), *self.evidence.notes())

    @cached_property
    def position_noise(self) -> float:
        """The distance within which two states are the same, but for float64 arithmetic."""
        return _NOISE * float(self.rounding.sizes[: self.rounding.rewards.start].max())

    @cached_property
    def value_noise(self) -> float:
        """The difference within which two returns are the same, but for float64 arithmetic."""
        reward_noise = _NOISE * self.rounding.sizes[-1] + self.lipschitz.reward * self.position_noise
        return float(self.horizon * reward_noise)

    def refuse_crossed(self, lower: float, upper: float) -> None:
        """Raise if a lower bound is above an upper one."""
        if lower > upper + self.value_noise:
            raise LowDataError(
                f"The lower bound {lower:.6g} is above the upper bound {upper:.6g}, so the Lipschitz constants are too "
                "small, the system is noisy, or the numbers are less exact than their digits show; see "
                "lb.smallest_lipschitz and precision=."
            )

    def open_loop(self) -> tuple[Array, spaces.Discrete]:
        """The one start, as a line, and the discrete actions that planning needs."""
        if len(self.starts) > 1:
            raise NotApplicable(
                f"A plan is for one start state, and the problem has {len(self.starts)}; choose with start=."
            )
        return self.starts, discrete_actions(self.problem)


def stated_assumptions(problem: Problem, noise_allowed: bool = False) -> Lipschitz:
    """The constants of a problem that states all that a guarantee needs."""
    if not problem.deterministic and not noise_allowed:
        found = "is not stated to be" if problem.deterministic is None else "is noisy, not"
        raise NotApplicable(
            f"The problem {found} deterministic, which guarantees need. If it is, say deterministic=True; "
            "otherwise use lb.evaluate."
        )
    if problem.lipschitz is None:
        raise NotApplicable("The problem has no Lipschitz constants; state them with lipschitz=.")
    if not isinstance(problem.observation_space, spaces.Box) or not isinstance(
        problem.action_space, spaces.Box | spaces.Discrete
    ):
        raise NotApplicable(
            f"Lipschitz constants need Box states and Box or Discrete actions, not {problem.observation_space} and "
            f"{problem.action_space}; give the data an observation_space that is a Box if its states are measurements."
        )
    if (problem.known_horizon or 0) > LONGEST_HORIZON:
        raise LowDataError(
            f"The horizon is {problem.horizon:,}, and the limit for guarantees is {LONGEST_HORIZON:,}; give a shorter "
            "horizon=."
        )
    return problem.lipschitz


def discrete_actions(problem: Problem) -> spaces.Discrete:
    """The action space of a problem whose plans can be listed."""
    if not isinstance(problem.action_space, spaces.Discrete):
        raise NotApplicable(
            f"Planning needs discrete actions, and these are continuous: {problem.action_space}; use lb.fqi."
        )
    return problem.action_space
