"""The model for states and actions that recur: each pair leads where its own rows led."""

import numpy as np

from lowdata_baselines.models.worlds import WORLDS, Outcome
from lowdata_baselines.neighbours.distance import Distance, distinct
from lowdata_baselines.neighbours.tree import Points, Tree
from lowdata_gym.core import Array, Column, Transitions, columns, split

_MOST_KINDS = 100_000
"""Past this many distinct outcomes, neighbouring ones share a weight, which bounds the memory of the worlds."""


def pairs_of(distance: Distance) -> Array:
    """For each row, the number of its state-action pair, up to rounding."""
    return distinct(np.column_stack([distance.rows.groups, distance.rows.coordinates.round(7)]))[1]


class Tabular:
    """Replays a random row of the same state and action. Each other world weights the rows by a Bayesian bootstrap.

    A pair with no rows is strange, and borrows from the nearest.
    """

    description = "States and actions recur, so each pair is modelled by its own rows."
    budget = 1_000_000
    generalises = False

    def __init__(self, data: Transitions, distance: Distance, pairs: Array, rng: np.random.Generator) -> None:
        self._data, self._distance, space = data, distance, distance.problem.observation_space
        self._successors = columns.as_column("next_observations", data.next_observations, space)
        results = np.column_stack([*split(space, self._successors), data.terminations, data.rewards])
        kinds = distinct(np.column_stack([pairs, np.float32(results)]))[1]
        self._rows = np.argsort(kinds, kind="stable")
        self._counts = np.bincount(pairs)
        self._firsts = self._counts.cumsum() - self._counts
        self._tree = Tree(distance.rows.take(self._rows[self._firsts]), distance.tree.cut, distance.tree.caps)
        begins = np.flatnonzero(np.diff(kinds[self._rows], prepend=-1))
        self._edges = np.union1d(begins[:: len(begins) // _MOST_KINDS + 1], [*self._firsts, len(data)])
        # Under Dirichlet weights of (c - 2) / c a row, the mean of c rows varies as much as a fresh sample's would.
        counts = self._counts[pairs[self._rows[self._edges[:-1]]]]
        weights = rng.gamma(np.diff(self._edges) * np.maximum((counts - 2) / counts, 0.15), size=(WORLDS, len(counts)))
        self._sums = np.append(0, (weights + 1e-6).cumsum())
        self._first_edges = np.searchsorted(self._edges, [*self._firsts, len(data)])
        repeated = self._counts > 1
        varied = np.bincount(pairs[self._rows[begins]])[repeated] > 1
        self.noisiness = float(np.average(varied, weights=self._counts[repeated])) if repeated.any() else 1.0

    def step(self, states: Column, actions: Column, dice: Array, worlds: Array | None) -> Outcome:
        queries = self._distance.known_points(states, actions)
        kinds, which = distinct(np.column_stack([queries.groups, queries.coordinates]))
        nearest = self._tree.nearest(Points(kinds[:, 1:].copy(), kinds[:, 0].astype(np.int64)))
        pairs, gaps = (found[which, 0] for found in nearest)
        if worlds is None:
            first, stop = self._firsts[pairs], self._firsts[pairs] + self._counts[pairs]
        else:
            offset = worlds * (len(self._edges) - 1)
            low, high = self._first_edges[pairs], self._first_edges[pairs + 1]
            mass = self._sums[offset + low] + dice[:, 0] * (self._sums[offset + high] - self._sums[offset + low])
            kind = np.clip(np.searchsorted(self._sums, mass, "right") - 1 - offset, low, high - 1)
            first, stop = self._edges[kind], self._edges[kind + 1]
        rows = self._rows[first + (dice[:, 1] * (stop - first)).astype(int)]
        # One row of a noisy system shows nothing of its spread, so such a pair is a little strange too.
        strangeness = np.where(gaps > 1e-6, 1.0, 0.1 * self.noisiness * (self._counts[pairs] == 1))
        return Outcome(
            columns.take(self._successors, rows), self._data.rewards[rows], self._data.terminations[rows], strangeness
        )
