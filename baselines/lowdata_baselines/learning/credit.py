"""The reward that a plan is credited with. A planner seeks out a model's errors, so three kinds are ruled out."""

import numpy as np

from lowdata_baselines.models.gaussian_process import GaussianProcess
from lowdata_baselines.models.posterior import Outcome
from lowdata_baselines.models.smooth import Smooth
from lowdata_baselines.neighbours.distance import Distance
from lowdata_gym.core import Column, Transitions

_POOR = 1.0  # a poor reward is so many deviations below the mean
_ROWS_ON_A_CEILING = 5  # a reward does not repeat its greatest value so often by chance
_NEARBY, _LEEWAY = 6, 2.0  # the rows whose residuals bound a departure from the plain fit, and the factor on them


class Credit:
    """Limits on the model's rewards.

    - Far from the data a step earns no more than a poor reward, as far as `distrust` says.
    - None passes a ceiling that rows sit on, as a smooth fit would beside a pit.
    - Without noise, a length scale for each input can fit every row, and yet invent peaks and dips between them. So
      the reward may depart from a fit with one length scale only as far as that misses the rows nearby.
    """

    def __init__(
        self, data: Transitions, model: Smooth, distance: Distance, distrust: float | None, rng: np.random.Generator
    ) -> None:
        """`distrust` is from 0 to 1; or None for a noisy system, which is never trusted far from its data."""
        self._model, self._distance = model, distance
        rewards, on_the_way = data.rewards, data.rewards[~data.terminations]
        most = on_the_way.max(initial=-np.inf)
        self._ceiling = most if np.count_nonzero(on_the_way == most) >= _ROWS_ON_A_CEILING else np.inf
        self._poor = rewards.mean() - _POOR * rewards.std()
        self._distrust = 1.0 if distrust is None else distrust
        self._plain = None
        if distrust is not None:
            inputs = model.inputs(distance.rows)
            one_scale = np.zeros(inputs.shape[1], int)
            self._plain = GaussianProcess(inputs, one_scale, rewards, rng.permutation(len(rewards)), rng)

    def __call__(self, states: Column, actions: Column, outcomes: list[Outcome]) -> list[Outcome]:
        """Some draws of the same steps, with the rewards that they are credited with."""
        low, high = np.array(-np.inf), np.array(np.inf)
        if self._plain is not None:
            points = self._distance.points(states, actions)
            nearby = self._distance.tree.nearest(points, _NEARBY)[0]
            leeway = _LEEWAY * np.abs(self._plain.held_out_residuals[nearby] * (nearby >= 0)).max(axis=1)
            plain = self._plain.mean(self._model.inputs(points))
            low, high = plain - leeway, plain + leeway
        credited = []
        for outcome in outcomes:
            rewards = np.where(
                outcome.terminations, outcome.rewards, np.minimum(outcome.rewards.clip(low, high), self._ceiling)
            )
            unproven = self._distrust * outcome.novelty * np.maximum(rewards - self._poor, 0)
            credited.append(outcome._replace(rewards=rewards - unproven))
        return credited
