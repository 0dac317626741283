"""Tighter bounds, by carrying a set that surely holds the true state.

The published bounds pay L_Q for each gap, which grows exponentially with the steps left. Here the set is
covered with small cells; all rows together confine the reward and the next state over each cell; and the next
set is the union of those enclosures. Where the system contracts, so does the set.
"""

from dataclasses import replace

import numpy as np
from gymnasium import spaces

from lowdata_baselines.guarantees.assumptions import Assumed
from lowdata_baselines.guarantees.bounds import Bounds, best_bounds, bound_notes
from lowdata_baselines.guarantees.lipschitz_policy import LipschitzPolicy
from lowdata_baselines.guarantees.recursion import BOTH_SIDES
from lowdata_baselines.neighbours.boxes import lattice
from lowdata_gym.core import Array, Policy, Problem, Transitions, counting_number

_MOST_CELLS, _MOST_A_SIDE = 10_000_000, 256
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

    Args:
        data: The rows.
        problem: Their problem: deterministic, with true Lipschitz constants.
        policy: A list of actions, or a deterministic function.
        policy_lipschitz: L_π, for a policy that uses the state.
        cells: The most that cover the state's set at each step. More are tighter, above all in 3 or more dimensions,
            and take longer.
        rng: Unused; every baseline accepts it.

    Examples:
        >>> data = ld.load("sin-system/noise-free-grid-100-v0")
        >>> bounds = lb.certify(data, ld.Problem.of(data, horizon=5), lambda state: -state / 2, 0.5)
        >>> round(bounds.upper - bounds.lower, 1)
        0.1
    """
    assumed = Assumed(data, problem)
    rule = LipschitzPolicy(policy, assumed, policy_lipschitz)
    cells = counting_number("cells", cells, _MOST_CELLS)
    published = best_bounds(assumed, rule)
    starts = np.array_split(np.arange(len(assumed.starts)), min(len(assumed.starts), _STARTS_APART))
    with np.errstate(over="ignore", invalid="ignore"):
        enclosures = _Enclosures(assumed, rule)
        sides = [_along_sets(assumed, enclosures, assumed.starts[some], cells) for some in starts]
        lower, upper = np.dot([assumed.start_shares[some].sum() for some in starts], sides)
    assumed.vet(np.concatenate(enclosures.rows_used))
    lower, upper = float(np.fmax(lower, published.lower)), float(np.fmin(upper, published.upper))
    assumed.refuse_crossed(lower, upper)
    lower, upper = sorted((lower, upper))  # equal but for arithmetic
    return replace(
        published,
        lower=lower,
        upper=upper,
        lower_rows=published.lower_rows if lower == published.lower else (),
        upper_rows=published.upper_rows if upper == published.upper else (),
        notes=bound_notes(assumed),
    )


def _along_sets(assumed: Assumed, enclosures: _Enclosures, starts: Array, cells: int) -> Array:
    """The sum over the steps of the least and the greatest reward on each step's set."""
    total, centres, radii = np.zeros(2), starts, np.full(len(starts), assumed.start_error)
    # One ball follows the set too. In many dimensions it is far tighter than any box.
    ball, ball_radius = starts[:1], np.linalg.norm(starts - starts[0], axis=1).max() + assumed.start_error
    for t in range(assumed.horizon):
        low, high, ball, ball_radius = enclosures.of(t, np.vstack([centres, ball]), np.append(radii, ball_radius))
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


class _Enclosures:
    """What all rows together imply about the outcomes of a ball of states.

    Attributes:
        rows_used: The rows that have set an enclosure.
    """

    def __init__(self, assumed: Assumed, policy: LipschitzPolicy) -> None:
        self._assumed, self._policy = assumed, policy
        self.rows_used: list[Array] = []
        rounding, constants = assumed.rounding, assumed.lipschitz
        self._envelopes = []
        for lines, slope in ((rounding.rewards, constants.reward), (rounding.successors, constants.dynamics)):
            errors = rounding.errors[lines] + slope * rounding.by_row.inputs
            least_and_most = BOTH_SIDES[..., None] * rounding.values[lines] - errors
            self._envelopes.append((assumed.distance.tree.envelope(least_and_most, slope), slope))

    def of(self, t: int, centres: Array, radii: Array) -> tuple[Array, Array, Array, float]:
        """A box around the (reward, next state) of each ball, and a ball around the last one's next states."""
        assumed, policy = self._assumed, self._policy
        space, tree, errors = assumed.problem.observation_space, assumed.distance.tree, assumed.rounding.by_row
        assert isinstance(space, spaces.Box)
        inside = np.clip(centres, space.low.ravel(), space.high.ravel())  # a policy need not be defined outside
        queries = policy.along(t, inside)
        reach = (1 + policy.lipschitz) * (radii + np.linalg.norm(centres - inside, axis=1)) + 2 * policy.error
        sides = []
        for envelope, slope in self._envelopes:
            values, found = envelope.at(queries)
            sides.append(values - slope * reach - (slope + 1) * assumed.position_noise)
            if not assumed.evidence.complete:
                self.rows_used.append(tree.order[np.unique(found[found >= 0])])
        low, high = BOTH_SIDES[..., None] * np.concatenate(sides, axis=1)
        row, gap = (found.item() for found in tree.nearest(queries.take(slice(-1, None))))
        self.rows_used.append(np.array([max(row, 0)]))
        apart = gap + reach[-1] + errors.inputs[row]
        radius = assumed.lipschitz.dynamics * apart + errors.successors[row] + assumed.position_noise
        return low.T, high.T, assumed.successors[[row]], radius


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
