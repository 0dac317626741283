"""Tighter bounds, by carrying a set that surely holds the true state.

The published bounds pay L_Q for each gap, which grows exponentially with the steps left. Here the set is
covered with small cells; all rows together confine the reward and the next state over each cell; and the next
set is the union of those enclosures. Where the system contracts, so does the set.
"""

from dataclasses import replace

import numpy as np
from gymnasium import spaces

from lowdata_baselines.guarantees.assumptions import Assumed
from lowdata_baselines.guarantees.bounds import Bounds, best_bounds
from lowdata_baselines.guarantees.constants import Pairs
from lowdata_baselines.guarantees.lipschitz_policy import LipschitzPolicy
from lowdata_baselines.neighbours.boxes import lattice
from lowdata_gym.core import Array, Policy, Problem, Transitions, counting_number

_MOST_A_SIDE = 256
_STARTS_APART = 16


def certify(
    data: Transitions,
    problem: Problem,
    policy: Policy,
    policy_lipschitz: float | None = None,
    *,
    cells: int = 4096,
    rng: np.random.Generator | None = None,
) -> Bounds:
    """Bounds under the assumptions of `lipschitz_bounds`, and with its arguments, but never wider.

    `cells` is the most that cover the state's set at each step. More are tighter, above all in 3 or more
    dimensions, and take longer.
    """
    assumed = Assumed(data, problem)
    rule, cells = (LipschitzPolicy(policy, assumed, policy_lipschitz), counting_number("cells", cells, 10_000_000))
    published = best_bounds(assumed, rule)
    starts = np.array_split(np.arange(len(assumed.starts)), min(len(assumed.starts), _STARTS_APART))
    with np.errstate(over="ignore", invalid="ignore"):
        sides = [_along_sets(assumed, rule, assumed.starts[some], cells) for some in starts]
        lower, upper = np.dot([assumed.start_shares[some].sum() for some in starts], sides)
    lower, upper = float(np.fmax(lower, published.lower)), float(np.fmin(upper, published.upper))
    assumed.refuse_crossed(lower, upper, rule.lipschitz)
    if lower > upper:
        return published
    return replace(
        published,
        lower=lower,
        upper=upper,
        lower_rows=published.lower_rows if lower == published.lower else (),
        upper_rows=published.upper_rows if upper == published.upper else (),
    )


def _along_sets(assumed: Assumed, policy: LipschitzPolicy, starts: Array, cells: int) -> Array:
    """The sum over the steps of the least and the greatest reward on each step's set."""
    total, centres, radii = np.zeros(2), starts, np.zeros(len(starts))
    # One ball follows the set too. In many dimensions it is far tighter than any box.
    ball, ball_radius = starts[:1], np.linalg.norm(starts - starts[0], axis=1).max()
    for t in range(assumed.horizon):
        low, high, ball, ball_radius = _enclose(
            assumed, policy, t, np.vstack([centres, ball]), np.append(radii, ball_radius)
        )
        low, high = np.maximum(low[:-1], low[-1]), np.minimum(high[:-1], high[-1])
        possible = (low <= high).all(axis=1)
        if not possible.any():  # the rows' enclosures of one true outcome do not meet
            return np.array([np.inf, -np.inf])
        low, high = low[possible], high[possible]
        if not np.isfinite(high - low).all() or np.abs([low, high]).max() > 1e150:
            return np.array([-np.inf, np.inf])
        total += assumed.problem.discount**t * np.array([low[:, 0].min(), high[:, 0].max()])
        centres, radius = _cover(low[:, 1:], high[:, 1:], cells)
        centres = centres[np.linalg.norm(centres - ball, axis=1) <= (radius + ball_radius) * (1 + 1e-9)]
        if not len(centres):
            return np.array([np.inf, -np.inf])
        radii = np.full(len(centres), radius)
        if (around := np.linalg.norm(centres - centres.mean(axis=0), axis=1).max() + radius) < ball_radius:
            ball, ball_radius = centres.mean(axis=0, keepdims=True), around
    return total


def _enclose(
    assumed: Assumed, policy: LipschitzPolicy, t: int, centres: Array, radii: Array
) -> tuple[Array, Array, Array, float]:
    """A box around the (reward, next state) of each ball of states, and a ball around the last one's next states."""
    space, constants, tree = assumed.problem.observation_space, assumed.lipschitz, assumed.distance.tree
    assert isinstance(space, spaces.Box)
    inside = np.clip(centres, space.low.ravel(), space.high.ravel())  # a policy need not be defined outside
    queries = policy.at(t, inside)
    if policy.lipschitz:
        rows = np.arange(len(inside) - 1)
        steps = Pairs(rows, rows + 1, np.linalg.norm(np.diff(inside, axis=0), axis=1))
        policy.refuse_steeper(t, inside, queries.coordinates[:, tree.cut :], steps)
    reach = (1 + policy.lipschitz) * (radii + np.linalg.norm(centres - inside, axis=1))
    sides = []
    for sign in (1, -1):
        reward = tree.envelope(queries, sign * assumed.rewards, constants.reward)[0] - constants.reward * reach
        state = tree.envelope(queries, sign * assumed.successors.T, constants.dynamics)[0] - constants.dynamics * reach
        sides.append(sign * np.vstack([reward - assumed.outcome_slacks[1], state - assumed.outcome_slacks[0]]).T)
    row, gap = tree.nearest(queries.take(slice(-1, None)))
    radius = constants.dynamics * (gap.item() + reach[-1]) + assumed.outcome_slacks[0]
    return sides[0], sides[1], assumed.successors[row[0]], radius


def _cover(low: Array, high: Array, cells: int) -> tuple[Array, float]:
    """The centres and the radius of the cells, of a grid over some boxes, that meet one of them."""
    corner, extent = low.min(axis=0), high.max(axis=0) - low.min(axis=0)
    side = min(int(cells ** (1 / len(corner)) + 1e-9), _MOST_A_SIDE)
    width = np.maximum(extent, 1e-300) / side
    centres = lattice(corner + width / 2, corner + extent - width / 2, side)
    if side > 1:
        met = np.zeros((side,) * len(corner), bool)
        spans = np.clip(np.floor((np.hstack([low, high]) - np.tile(corner, 2)) / np.tile(width, 2)), 0, side - 1)
        for span in set(map(tuple, spans.astype(int).tolist())):
            met[tuple(slice(a, b + 1) for a, b in zip(span[: len(corner)], span[len(corner) :], strict=True))] = True
        centres = centres[met.ravel()]
    return centres, float(np.linalg.norm(width) / 2 + 4e-16 * np.linalg.norm(np.abs(corner) + extent))
