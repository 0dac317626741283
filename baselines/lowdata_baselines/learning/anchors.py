"""Planning on measured states: value iteration on one step of a model from each of some anchors.

    Q_t(s, a) = mean(r + γ V_{t+1}(s')) - κ u(s, a)

u is the deviation of that mean over the model's posterior. For a pair that is far from the data it is the noise of
a whole step too, as if it rested on one row.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import diags_array

from lowdata_baselines.learning.behaviour import Behaviour
from lowdata_baselines.learning.caution import Options
from lowdata_baselines.learning.credit import Credit
from lowdata_baselines.learning.induction import Lesson, induction
from lowdata_baselines.learning.interpolation import Interpolation
from lowdata_baselines.learning.menu import Menu
from lowdata_baselines.models.model import within
from lowdata_baselines.models.posterior import UNIFORMS, Outcome
from lowdata_baselines.models.smooth import Smooth
from lowdata_gym.core import Array, Column, columns

POSTERIOR_DRAWS, NOISE_DRAWS = 4, 4
_KAPPA, _KAPPA_WITH_NOISE = 0.3, 0.6
_SMOOTHED_OVER = 24  # anchors, whose gains are averaged where each has only a few draws of the noise
_EACH_ITS_OWN, _REFRESHED = 8, 4  # the errors change slowly, so after the last steps they are found only so often


class _Draw(NamedTuple):
    """One draw of every step: r, and γ × the weights that read V at s'."""

    rewards: Array
    weights: Any

    def __call__(self, values: Array) -> Array:
        return np.asarray(self.rewards + self.weights @ values).reshape(len(values), -1)


class Anchors:
    """Some states, and what the model makes of each option in them.

    Attributes:
        states: The anchors.
    """

    def __init__(self, dynamics: Smooth, credit: Credit, menu: Menu, behaviour: Behaviour, is_noisy: bool) -> None:
        self._dynamics, self._credit, self._menu, self._behaviour = dynamics, credit, menu, behaviour
        self._noise_draws = NOISE_DRAWS if is_noisy else 1
        self._batches: list[tuple[Column, Array, tuple[Outcome, ...]]] = []  # states, options, and each draw

    @property
    def states(self) -> Column:
        return columns.join([batch[0] for batch in self._batches])

    def add(self, states: Column, rng: np.random.Generator) -> None:
        """Step from more anchors. An anchor's options, and its posterior samples, meet the same chance events."""
        menu, count = self._menu, columns.length(states)
        lines = np.tile(menu.tried(), (count, 1, 1))
        if menu.choices is None:
            usual, reach = menu.amounts(-1, self._behaviour.at_any_stage(states))[:, None], self._dynamics.habit.reach
            lines = np.concatenate([menu.amounts(-1, lines.clip(usual - reach, usual + reach)), usual], axis=1)
        rows = np.arange(count).repeat(lines.shape[1])
        asked = columns.take(states, rows), menu.actions(lines.reshape(len(rows), -1))
        uniforms = rng.random((count, UNIFORMS))[rows]
        shifts = np.arange(self._noise_draws) / self._noise_draws
        in_common = menu.choices is None  # each discrete action may have a noise of its own
        outcomes = [self._dynamics.step(*asked, (uniforms + shift) % 1, None, in_common) for shift in shifts]
        outcomes += [self._dynamics.step(*asked, uniforms, np.full(len(rows), k)) for k in range(POSTERIOR_DRAWS)]
        self._batches.append((states, lines, tuple(self._credit(asked[0], asked[1], outcomes))))

    def plan(self, blur: int) -> tuple[list[Lesson], Array]:
        """The improved behaviour at the anchors, and their values."""
        menu, behaviour, problem = self._menu, self._behaviour, self._menu.problem
        states, lines, outcomes = columns.join([(s, a, tuple(map(tuple, o))) for s, a, o in self._batches])
        interpolation = Interpolation(problem.observation_space, states, blur)
        draws = [self._draw(Outcome(*outcome), interpolation) for outcome in outcomes]
        noisy, sampled = draws[: self._noise_draws], draws[self._noise_draws :]
        mean_rewards = np.mean([draw.rewards for draw in noisy], axis=0)
        mean = _Draw(mean_rewards, sum(draw.weights for draw in noisy) / len(noisy))
        smoothing = interpolation.smoothing(_SMOOTHED_OVER if len(noisy) > 1 else 1)
        novelty = Outcome(*outcomes[0]).novelty.reshape(lines.shape[:2])
        usual = behaviour.at_any_stage(states)
        kappa = _KAPPA_WITH_NOISE if len(noisy) > 1 else _KAPPA
        penalties, errors = np.zeros((2, *novelty.shape))

        def backup(t: int, values: Array) -> tuple[Array, Array]:
            options, offered = Options(usual, lines), None
            if menu.choices is not None:
                options = Options(behaviour(t, states) if behaviour.uses_time else menu.allowed(t, usual, states))
                offered = menu.offered(t, states)
            q = mean(values)
            level = q.mean(axis=1, keepdims=True)
            if (left := problem.horizon - t) <= _EACH_ITS_OWN or left % _REFRESHED == 0:
                of_values, of_gains = _spread(sampled, values, smoothing, options)
                chance = _spread(noisy, values, smoothing, options)[1] / np.sqrt(len(noisy)) if len(noisy) > 1 else 0
                unknown = novelty * np.sqrt(np.mean([(draw(values) - q) ** 2 for draw in noisy]))
                penalties[:] = kappa * np.hypot(of_values, unknown)
                errors[:] = np.sqrt(of_gains**2 + chance**2 + (unknown - unknown.min(axis=1, keepdims=True)) ** 2)
            policy = options.improved(smoothing @ (q - level) + level - penalties, behaviour.wariness * errors, offered)
            # A neighbour's gain may guide the choice, but counted as value it would pay for ever.
            return options.decisions(policy), (policy * (q - penalties)).sum(axis=1)

        return induction(menu, states, backup)

    def _draw(self, outcome: Outcome, interpolation: Interpolation) -> _Draw:
        problem = self._menu.problem
        weights = interpolation.weights(within(problem.observation_space, outcome.states))
        return _Draw(outcome.rewards, diags_array(problem.discount * (1.0 - outcome.terminations)) @ weights)


def _spread(draws: list[_Draw], values: Array, smoothing: Any, options: Options) -> tuple[Array, Array]:
    """The deviation over some draws of each option's value, and of its gain on the behaviour."""
    found = np.array([smoothing @ draw(values) for draw in draws])
    gains = found - (found * options.behaviour).sum(axis=2, keepdims=True)
    return found.std(axis=0, ddof=1), gains.std(axis=0, ddof=1)
