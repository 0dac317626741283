"""The reward that a plan is credited with. A planner seeks out a model's errors, so three kinds are ruled out."""

import numpy as np
from scipy.spatial import KDTree

from lowdata_baselines.evaluation.log import Log
from lowdata_baselines.models.gaussian_process import GaussianProcess
from lowdata_baselines.models.posterior import Outcome
from lowdata_baselines.models.smooth import Smooth
from lowdata_baselines.neighbours.distance import distinct, spread
from lowdata_gym.core import Array, Column, features_of

_ROWS_ON_A_CEILING = 5  # a reward does not repeat its greatest value so often by chance
_NEARBY, _LEEWAY = 6, 2.0  # the rows whose residuals bound a departure from the plain fit, and the factor on them
_SPACING_NEIGHBOUR, _SPACING_QUANTILE = 5, 0.9  # a few stray rows must not make a beaten track look wide
_MOST_MEASURED, _LEAST_SPACING = 2000, 0.01  # rows, and standard deviations


class Credit:
    """Limits on the model's rewards.

    - Far from the data a step earns no more than a poor reward, unless the system has no noise and the log explores.
      A narrow log may have avoided a place for a reason. The narrower it is, the nearer "far" begins, and the closer
      the poor reward is to the worst.
    - None passes a ceiling that rows sit on, as a smooth fit would beside a pit.
    - Without noise, a length scale for each input can fit every row, and yet invent peaks and dips between them. So
      the reward may depart from a fit with one length scale only as far as that misses the rows nearby.
    """

    def __init__(self, log: Log, model: Smooth, narrowness: float, is_noisy: bool, rng: np.random.Generator) -> None:
        self._model, self._distance, self._narrowness = model, log.distance, narrowness
        rewards, on_the_way = log.data.rewards, log.data.rewards[~log.data.terminations]
        most = on_the_way.max(initial=-np.inf)
        self._ceiling = most if np.count_nonzero(on_the_way == most) >= _ROWS_ON_A_CEILING else np.inf
        self._poor = narrowness * rewards.min() + (1 - narrowness) * (rewards.mean() - rewards.std())
        self._distrust = 1.0 if is_noisy else narrowness
        self._track = _Track(log)
        self._plain = None
        if not is_noisy:
            inputs = model.inputs(log.distance.rows)
            one_scale = np.zeros(inputs.shape[1], int)
            self._plain = GaussianProcess(inputs, one_scale, rewards, rng.permutation(len(rewards)), rng)

    def __call__(self, states: Column, actions: Column, outcomes: list[Outcome]) -> list[Outcome]:
        """Some draws of the same steps, with the rewards that they are credited with."""
        low, high = self._near_the_plain_fit(states, actions)
        astray = self._narrowness * self._track.beyond(outcomes[0].states) if self._narrowness else 0
        doubt = np.maximum(self._distrust * outcomes[0].novelty, astray)
        credited = []
        for outcome in outcomes:
            limited = np.minimum(outcome.rewards.clip(low, high), self._ceiling)
            rewards = np.where(outcome.terminations, outcome.rewards, limited)
            credited.append(outcome._replace(rewards=rewards - doubt * np.maximum(rewards - self._poor, 0)))
        return credited

    def _near_the_plain_fit(self, states: Column, actions: Column) -> tuple[Array | float, Array | float]:
        if self._plain is None:
            return -np.inf, np.inf
        points = self._distance.points(states, actions)
        nearby = self._distance.tree.nearest(points, _NEARBY)[0]
        leeway = _LEEWAY * np.abs(self._plain.held_out_residuals[nearby] * (nearby >= 0)).max(axis=1)
        plain = self._plain.mean(self._model.inputs(points))
        return plain - leeway, plain + leeway


class _Track:
    """The logged states, whatever the action."""

    def __init__(self, log: Log) -> None:
        self._space = log.problem.observation_space
        seen, reached = (features_of(self._space, each) for each in (log.data.observations, log.data.next_observations))
        self._scales = np.array([spread(column) for column in seen.T])
        self._tree = KDTree(distinct(np.vstack([seen, reached]))[0] / self._scales)
        points = seen / self._scales
        some, neighbour = points[:: len(points) // _MOST_MEASURED + 1], min(_SPACING_NEIGHBOUR + 1, len(points))
        gaps = KDTree(points).query(some, [neighbour])[0]  # 0 where states recur, so that any new one is astray
        self._spacing = max(float(np.quantile(gaps, _SPACING_QUANTILE)), _LEAST_SPACING)

    def beyond(self, states: Column) -> Array:
        """From 0 within half a spacing of a logged state, to 1 at one and a half."""
        gaps = self._tree.query(features_of(self._space, states) / self._scales, eps=0.2)[0]
        return np.asarray(np.clip(gaps / self._spacing - 0.5, 0, 1))
