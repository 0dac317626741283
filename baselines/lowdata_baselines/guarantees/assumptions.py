"""What every guarantee rests on, checked once."""

import math
from functools import cached_property

import numpy as np
from gymnasium import spaces

from lowdata_baselines.guarantees.constants import PAIRS, Pairs, breaking, close_pairs, contradiction, worst_pairs
from lowdata_baselines.guarantees.rounding import resolution
from lowdata_baselines.neighbours.distance import Distance, distinct
from lowdata_baselines.neighbours.tree import Tree, ungrouped
from lowdata_gym.core import Array, Lipschitz, LowDataError, Problem, Transitions, checked, split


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
        horizon: The steps that count; 1 at a discount of 0.
        position_error: The rounding that a distance may carry.
        reward_error: The rounding that a reward may carry.
    """

    def __init__(self, data: Transitions, problem: Problem, noise_allowed: bool = False, vetted: int = 0) -> None:
        self.data, self.problem = data, (problem := checked(data, problem))
        self.lipschitz = stated_assumptions(problem, noise_allowed)
        if (ended := np.flatnonzero(data.terminations)).size:
            raise LowDataError(
                f"{len(ended):,} rows are terminated, first row {ended[0]}. The value jumps at a termination, so "
                "Lipschitz bounds do not hold; use lb.evaluate."
            )
        self.distance, self.rewards = Distance(data, problem), data.rewards
        self.states, self.successors, starts = (
            split(problem.observation_space, column)[0]
            for column in (data.observations, data.next_observations, problem.starts)
        )
        self.starts, which = distinct(starts)
        self.start_shares = np.bincount(which) / len(which)
        self.horizon = problem.horizon if problem.discount else 1
        continuous = isinstance(problem.action_space, spaces.Box)
        positions = (data.observations, data.next_observations, *[data.actions] * continuous)
        self.position_error = 2 * max(map(resolution, positions)) * math.sqrt(self.distance.rows.coordinates.shape[1])
        self.reward_error = 2 * resolution(data.rewards)
        if problem.deterministic:
            self._refuse_contradictions(vetted)

    def _refuse_contradictions(self, vetted: int) -> None:
        outcomes, tree = [self.successors, self.rewards[:, None]], self.distance.tree
        if vetted:
            first, second = np.nonzero(tree.rows.groups[vetted:, None] == tree.rows.groups)
            pairs = Pairs(
                first + vetted, second, tree.distance(*(tree.rows.coordinates[i] for i in (first + vetted, second)))
            )
        else:
            pairs = close_pairs(tree, outcomes)
            if len(self.rewards) ** 2 > PAIRS:  # not every pair is among them
                far = (
                    worst_pairs(tree, self.rewards[None], self.lipschitz.reward),
                    worst_pairs(tree, self.successors.T[:3], self.lipschitz.dynamics),
                )
                pairs = Pairs(*map(np.concatenate, zip(pairs, *far, strict=True)))
        for name, values, slack in zip(("dynamics", "reward"), outcomes, self.outcome_slacks, strict=True):
            if (slope := breaking(pairs, values, getattr(self.lipschitz, name), slack)) is not None:
                raise contradiction(slope, name, getattr(self.lipschitz, name))

    @property
    def outcome_slacks(self) -> tuple[float, float]:
        """How far rounding alone can put a next state, and a reward, past what the constants allow."""
        error = self.position_error
        return error * (1 + self.lipschitz.dynamics), self.reward_error + error * self.lipschitz.reward

    @cached_property
    def successor_tree(self) -> Tree:
        """The next states. Searching from them in this tree's order keeps memory access local."""
        return Tree(ungrouped(self.successors))

    def slopes(self, policy_lipschitz: float = 0.0) -> list[float]:
        """L_Q(T - t) = L_r Σ_{i < T - t} (γ L_f (1 + L_π))^i, for each step t. It overflows to ∞, never to NaN."""
        growth = self.problem.discount * self.lipschitz.dynamics * (1 + policy_lipschitz)
        slopes = [float(self.lipschitz.reward)]
        while len(slopes) < self.horizon:
            slopes.append(float(self.lipschitz.reward) + float(growth) * slopes[-1])
        return slopes[::-1]

    def constant(self, policy_lipschitz: float = 0.0) -> float:
        """C = Σ_t γ^t L_Q(T - t)."""
        total = 0.0
        for slope in reversed(self.slopes(policy_lipschitz)):
            total = slope + float(self.problem.discount) * total
        return total

    def slack(self, policy_lipschitz: float = 0.0) -> float:
        """The most by which rounding can move a bound."""
        moved = self.position_error and self.position_error * (1 + policy_lipschitz) * self.constant(policy_lipschitz)
        return 2 * (moved + self.horizon * self.reward_error)

    def refuse_crossed(self, lower: float, upper: float, policy_lipschitz: float = 0.0) -> None:
        """Raise if a lower bound is above an upper one by more than rounding."""
        if lower > upper + self.slack(policy_lipschitz):
            raise LowDataError(
                f"The lower bound {lower:.6g} is above the upper bound {upper:.6g}, so the Lipschitz constants are too "
                "small or the system is noisy; see lb.smallest_lipschitz."
            )

    def open_loop(self) -> tuple[Array, spaces.Discrete]:
        """The one start, as a line, and the discrete actions that planning needs."""
        if len(self.starts) > 1:
            raise LowDataError(
                f"A plan is for one start state, and the problem has {len(self.starts)}; choose with start=."
            )
        return self.starts, discrete_actions(self.problem)


def stated_assumptions(problem: Problem, noise_allowed: bool = False) -> Lipschitz:
    """The constants of a problem that states all that a guarantee needs."""
    if not problem.deterministic and not noise_allowed:
        found = "is not stated to be" if problem.deterministic is None else "is noisy, not"
        raise LowDataError(
            f"The problem {found} deterministic, which guarantees need. If it is, say deterministic=True; "
            "otherwise use lb.evaluate."
        )
    if problem.lipschitz is None:
        raise LowDataError("The problem has no Lipschitz constants; state them with lipschitz=.")
    if not isinstance(problem.observation_space, spaces.Box) or not isinstance(
        problem.action_space, spaces.Box | spaces.Discrete
    ):
        raise LowDataError(
            f"Lipschitz constants need Box states and Box or Discrete actions, not {problem.observation_space} and "
            f"{problem.action_space}; give the data an observation_space that is a Box if its states are measurements."
        )
    return problem.lipschitz


def discrete_actions(problem: Problem) -> spaces.Discrete:
    """The action space of a problem whose plans can be listed."""
    if not isinstance(problem.action_space, spaces.Discrete):
        raise LowDataError(
            f"Planning needs discrete actions, and these are continuous: {problem.action_space}; use lb.fqi."
        )
    return problem.action_space
