"""A policy's value by running it in a fitted model, and in samples from the model's posterior."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lowdata_baselines.evaluation.log import Log
from lowdata_baselines.evaluation.uncertainty import Uncertainty
from lowdata_baselines.models.behaviour import imitation
from lowdata_baselines.models.posterior import POSTERIOR_SAMPLES, Dynamics
from lowdata_baselines.models.rollouts import Rollouts, roll_out
from lowdata_gym.core import Actor, Array, Problem, columns

_FEWEST_PATHS, _MOST_PATHS = 200, 20_000  # 200 returns give a steady 5% quantile
# The fewest and the most under each posterior sample. A table's steps are cheap, and its draws are stratified so well
# that with few paths, too much of its posterior's variance would be put down to chance.
_PATHS_A_SAMPLE, _PATHS_IN_A_TABLE = (4, 40), (4, 200)
_ROUGH_STEPS = 150_000
_MORE = 8  # if Monte Carlo error is above an eighth of the posterior variance, eight times the paths are run
_FEWEST_REPLICATES, _FEW_REPLICATES = 7, 2.0  # a variance from so few is doubled, in place of Student's quantile
_MOST_STARTS_A_PATH = 5  # up to this, paths are added so that every start has its own
_FORM_UNKNOWN = 1.5  # the posterior takes the chosen form of a smooth model as known; this brings coverage to its level
_WHOLLY_UNSUPPORTED = 0.1  # a model that generalises gets the benefit of the doubt until this share has left the data


class Simulated:
    """The value of a policy in a model. Policies with one `seed` meet the same chance events.

    One that `is_rough` has no uncertainty, and takes a fraction of the time.

    Attributes:
        value: The estimate.
        returns: The simulated returns.
        unsupported: The share of trajectories that went where the data has no rows.
    """

    def __init__(self, log: Log, dynamics: Dynamics, actor: Actor, seed: int, is_rough: bool = False) -> None:
        self._log, self._dynamics, self.description = log, dynamics, dynamics.description
        problem = log.problem

        def rollouts(paths: int, posterior: bool = False, replicates: int = 1) -> Rollouts:
            rng = np.random.default_rng([seed, posterior])
            return roll_out(dynamics, problem, actor, paths, rng, posterior, replicates)

        if is_rough:
            self._rollouts = rollouts(_paths(min(dynamics.budget, _ROUGH_STEPS), problem))
        else:
            limits = _PATHS_A_SAMPLE if dynamics.generalises else _PATHS_IN_A_TABLE
            each = int(np.clip(dynamics.budget // 2 // POSTERIOR_SAMPLES // problem.horizon, *limits))
            self._posterior_returns = rollouts(each, posterior=True).returns.reshape(POSTERIOR_SAMPLES, -1)
            paths = _paths(dynamics.budget, problem)
            self._rollouts = rollouts(paths)
            noise = _by_start(self._rollouts, self._rollouts.returns)[1]
            replicates = round(_paths(_MORE * dynamics.budget, problem) / paths)
            if noise > _posterior_variance(self._posterior_returns) / _MORE and replicates > 1:
                self._rollouts = rollouts(paths, replicates=replicates)
        self.returns = self._rollouts.returns
        self.value = float(self.returns.mean())
        self.unsupported = float(self._rollouts.unsupported.mean())

    @staticmethod
    def uncertainty(terms: Sequence[tuple[float, Simulated]]) -> Uncertainty:
        """That of Σ coefficient × value, over the posterior samples and the starts that the values share."""
        log = terms[0][1]._log
        variance = _posterior_variance(np.sum([c * part._posterior_returns for c, part in terms], axis=0))
        variance *= _FORM_UNKNOWN if terms[0][1]._dynamics.generalises else 1
        if len({len(part.returns) for _, part in terms}) == 1:
            runs = [(terms[0][1]._rollouts, np.sum([c * part.returns for c, part in terms], axis=0))]
        else:
            runs = [(part._rollouts, c * part.returns) for c, part in terms]
        for means, noise in (_by_start(*run) for run in runs):
            variance += noise
            if len(means) > 1 and (log.problem.starts_are_drawn or log.starts_are_the_subjects):
                variance += means.var(ddof=1) / columns.length(log.problem.starts)
        found = Uncertainty(variance + sum((c * part._unseen_ending()) ** 2 for c, part in terms))
        for c, part in terms:
            sides = slice(None, None, 1 if c > 0 else -1)
            margins = (tuple((abs(c) * each[sides]).tolist()) for each in (part._unsupported_margins(), part._unseen()))
            found = found.plus(Uncertainty(0, np.inf, 0, *margins))
        return found

    def _unsupported_margins(self) -> Array:
        """How far down and up the value could be.

        Out of the data's support a step may earn nothing, or any reward seen; or, as more trajectories leave, as much
        again beyond either end. No trajectory's return leaves the range that is known.
        """
        rollouts, rewards = self._rollouts, self._log.data.rewards
        steps, earned = rollouts.unsupported_steps.mean(), rollouts.unsupported_return.mean()
        low, high = rewards.min(), rewards.max()
        beyond = (high - low or abs(high) or 1) * self.unsupported
        margins = np.array([earned - steps * min(low - beyond, 0), steps * max(high + beyond, 0) - earned]).clip(0)
        if np.isfinite(possible := self._log.return_range).all():
            room = np.abs(np.subtract.outer(possible, self.returns))
            margins = np.minimum(margins, room @ rollouts.unsupported / len(self.returns))
        doubt = min(self.unsupported / _WHOLLY_UNSUPPORTED, 1) if self._dynamics.generalises else 1
        return np.asarray(margins * doubt)

    def _unseen_ending(self) -> float:
        """Where only endings pay: what one more row could change, by showing an ending that the model smooths over."""
        data = self._log.data
        if not self._dynamics.generalises or data.terminations.all() or data.rewards[~data.terminations].any():
            return 0.0
        return float(np.ptp(data.rewards) / 2 * self._rollouts.steps.mean() / len(data))

    def _unseen(self) -> Array:
        """How far down and up one more row could move a value whose trajectories all earned the same."""
        log = self._log
        if log.problem.deterministic or not log.has_few_rewards or np.ptp(self.returns):
            return np.zeros(2)
        actions = columns.join([actions for _, actions in self._rollouts.visited])
        rows = np.bincount(log.distance.rows.groups)[log.distance.known_groups(actions)].min()
        return np.asarray(np.abs(np.array(log.return_range) - self.value) / rows)


def logged_value(log: Log, dynamics: Dynamics, rng: np.random.Generator) -> tuple[float, float]:
    """The model's value of the logged behaviour, over the subjects' own starts and stages; and its standard error."""
    starts = columns.take(log.data.observations, log.subjects.at(0))
    problem = replace(log.problem, known_starts=starts, known_horizon=min(log.problem.horizon, log.subjects.longest))
    actor = Actor(imitation(log.data, problem), problem.observation_space, problem.action_space, rng)
    rollouts = roll_out(dynamics, problem, actor, _paths(dynamics.budget // 4, problem), rng)
    return float(rollouts.returns.mean()), math.sqrt(_by_start(rollouts, rollouts.returns)[1])


def _posterior_variance(returns: Array) -> float:
    """The variance of the value over the posterior samples, less what their few trajectories add by chance."""
    values = returns.mean(axis=1)
    interactions = returns - values[:, None] - returns.mean(axis=0) + returns.mean()
    chance = interactions.var() / (returns.shape[1] - 1)
    resolution = chance / np.sqrt(POSTERIOR_SAMPLES)  # the subtraction is no surer than that
    return float(max(values.var() - chance, resolution))


def _by_start(rollouts: Rollouts, returns: Array) -> tuple[Array, float]:
    """The mean return from each start that was used, and the Monte Carlo variance of the overall mean."""
    _, which, counts = np.unique(rollouts.starts, return_inverse=True, return_counts=True)
    means = np.bincount(which, returns) / counts
    freedom = len(which) - len(means)
    within = ((returns - means[which]) ** 2).sum() / freedom if freedom else returns.var()
    noise = within / len(which)
    if rollouts.replicates >= _FEWEST_REPLICATES:  # they show how much of that the stratified draws took out
        between = returns.reshape(rollouts.replicates, -1).mean(axis=1).var(ddof=1) / rollouts.replicates
        noise = min(noise, _FEW_REPLICATES * between)
    return means, float(noise)


def _paths(steps: int, problem: Problem) -> int:
    """How many trajectories a budget of steps allows, shared equally among the starts unless they are very many."""
    paths = int(np.clip(steps // problem.horizon, _FEWEST_PATHS, _MOST_PATHS))
    starts = columns.length(problem.starts)
    return math.ceil(paths / starts) * starts if starts <= _MOST_STARTS_A_PATH * paths else paths
