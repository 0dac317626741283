"""One fit to a log, for all the policies that are asked about."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lowdata_baselines.evaluation import method
from lowdata_baselines.evaluation.log import ESTIMATED, Log, is_logged
from lowdata_baselines.evaluation.method import FEWEST_SUBJECTS, FOLLOWED, WELL_FOLLOWED
from lowdata_baselines.evaluation.regressed import Regressed
from lowdata_baselines.evaluation.simulated import Simulated, logged_value
from lowdata_baselines.evaluation.uncertainty import Uncertainty
from lowdata_baselines.evaluation.weights import Weights, weighted_terms
from lowdata_baselines.models import screening
from lowdata_baselines.models.choice import chosen_dynamics, require_few_measurements
from lowdata_baselines.models.posterior import Dynamics
from lowdata_baselines.models.tabular import Tabular, pairs_of
from lowdata_gym.core import Actor, LowDataError, Policy, columns
from lowdata_gym.core.seeds import draw_seed

Terms = list[tuple[float, Regressed | Simulated]]
"""An estimate, as Σ coefficient × value."""

_STARTS_TRIED = 2000
_NOTEWORTHY = 0.05  # the share of trajectories out of support from which the notes say so
_FAILED = 3.0  # the z-score from which the model's value of the logged policy is not the subjects'


class Check(NamedTuple):
    """The model's value of the logged policy, beside the subjects' own mean return and its standard error.

    `failed` says that they differ by more than chance, and by more than dropping out explains.
    """

    model: float
    subjects: float
    standard_error: float
    failed: bool = False


class Analysis:
    """The values of some policies. The last `rough` of them get no uncertainty.

    With `by_table`, a model of the state is the table of counts, however thin.

    Attributes:
        terms: Each one's estimate.
        effective_subjects: For each, how many subjects followed it in effect; None where it has no weights.
    """

    def __init__(
        self, log: Log, policies: Sequence[Policy], rng: np.random.Generator, rough: int = 0, by_table: bool = False
    ) -> None:
        self._log, self._rng, self._by_table = log, rng, by_table
        self._first_rough = len(policies) - rough
        problem = log.problem
        require_few_measurements(log.distance)
        self._actors = [None if is_logged(policy) else Actor.of(policy, problem, rng) for policy in policies]
        for actor in self._actors:
            if actor is not None:  # an action that the data never took is refused before any fit
                log.distance.known_groups(actor(0, columns.take(problem.starts, slice(_STARTS_TRIED))))
            elif log.subjects.count < 2:
                raise LowDataError("One episode shows no spread of the logged returns; give a shorter horizon=.")
        self._weights = [
            Weights(log, actor) if actor is None or (log.has_subjects and Weights.exist(log, actor)) else None
            for actor in self._actors
        ]
        self.effective_subjects = [None if weights is None else weights.effective_subjects for weights in self._weights]
        self._dynamics: Dynamics | None = None
        self._lacks_past = False
        self.terms = self._estimated()

    def _estimated(self) -> list[Terms]:
        """By regression, unless the system is one that a model of its state predicts far better."""
        log, actors = self._log, [actor for actor in self._actors if actor is not None]
        followed = min((count or 0 for count in self.effective_subjects), default=0)
        can_regress = method.can_regress(log)
        if not actors or (can_regress and not method.is_worth_simulating(log, followed)):
            return [[(1, part)] for part in self._regressed]
        if self._by_table:
            dynamics: Dynamics = Tabular(log.data, log.distance, pairs_of(log.distance), self._rng)
        else:
            dynamics = chosen_dynamics(log.data, log.distance, actors, self._rng)
        seed = draw_seed(self._rng)
        is_markov = not log.has_subjects or not screening.past_matters(
            log.data, log.problem, log.subjects, log.history, dynamics, self._rng
        )
        self._lacks_past = not is_markov and not can_regress
        is_markov |= self._lacks_past
        if not is_markov and followed >= FOLLOWED:
            return [[(1, part)] for part in self._regressed]
        parts = [
            Simulated(log, dynamics, actor, seed, place >= self._first_rough)
            if actor
            else Regressed(log, None, weights, self._rng)
            for place, (actor, weights) in enumerate(zip(self._actors, self._weights, strict=True))
        ]
        if can_regress and followed >= WELL_FOLLOWED and max(part.unsupported for part in parts) >= _NOTEWORTHY:
            return [[(1, part)] for part in self._regressed]
        self._dynamics = dynamics
        if is_markov:
            return [[(1, part)] for part in parts]
        return [[(0.5, one), (0.5, other)] for one, other in zip(parts, self._regressed, strict=True)]

    @cached_property
    def _regressed(self) -> list[Regressed]:
        pairs = zip(self._actors, self._weights, strict=True)
        return [Regressed(self._log, actor, weights, self._rng) for actor, weights in pairs]

    @cached_property
    def check(self) -> Check | None:
        """None if the data has no subjects to check against."""
        log = self._log
        if not log.has_subjects or log.subjects.count < FEWEST_SUBJECTS:
            return None
        own, error = log.subjects.mean_return(log.problem.horizon, log.problem.discount)
        if self._dynamics is None:  # a regression on the history gives back the subjects' mean, unless some dropped out
            return Check(own if log.staying is None else Regressed(log, None, None, self._rng).value, own, error)
        model, noise = logged_value(log, self._dynamics, self._rng)
        reweighted = own
        if log.staying is not None:
            weights = Weights(log, None)
            reweighted = float(weighted_terms(weights.by_stage, weights.discounted_rewards).mean())
        gap = min(abs(model - own), abs(model - reweighted))
        return Check(model, own, error, bool(gap > _FAILED * np.hypot(error, noise) + 1e-9 * abs(own)))

    def value(self, policy: int) -> float:
        """The estimate for the policy with this number."""
        return float(np.clip(sum(c * part.value for c, part in self.terms[policy]), *self._log.return_range))

    def uncertainty(self, signs: dict[int, int]) -> Uncertainty:
        """That of a sum of values, given the sign of each policy's."""
        terms = [(sign * c, part) for policy, sign in signs.items() for c, part in self.terms[policy]]
        found = Uncertainty(0)
        if regressed := [(c, part) for c, part in terms if isinstance(part, Regressed)]:
            found = found.plus(Regressed.uncertainty(regressed))
        if simulated := [(c, part) for c, part in terms if isinstance(part, Simulated)]:
            found = found.plus(Simulated.uncertainty(simulated))
        if len(terms) > len(signs):  # either method may be the right one, so neither's error averages out
            between = sum(c * part.value for c, part in terms[::2]) - sum(c * part.value for c, part in terms[1::2])
            found = found._replace(variance=2 * found.variance + between**2)
        if self._dynamics is not None and self.check is not None and self.check.failed:
            found = found.plus(Uncertainty((self.check.model - self.check.subjects) ** 2))
        if self._lacks_past:  # each step's reward may be off by as much as rewards vary
            steps = np.sum(self._log.problem.discount ** np.arange(self._log.problem.horizon))
            found = found.plus(Uncertainty(float(steps * self._log.data.rewards.std()) ** 2 / 4))
        return found

    def unsupported(self, policy: int) -> float:
        """The share of a policy's trajectories that go where the data has no rows."""
        return max(part.unsupported for _, part in self.terms[policy])

    def description(self, policy: int) -> str:
        """What was fitted."""
        said = [part.description for _, part in self.terms[policy]]
        if len(said) > 1:
            return f"Neither of two models fits well, so they are averaged. {' '.join(said)}"
        return said[0]

    def notes(self, policies: Sequence[int]) -> tuple[str, ...]:
        """Sentences on what was assumed and fitted for some policies, and on where the data gave out."""
        log = self._log
        notes = [*log.problem.notes, *dict.fromkeys(map(self.description, policies))]
        if log.data.probabilities is None and self._dynamics is None and any(self._actors) and any(self._weights):
            notes.append(ESTIMATED)
        if self._dynamics is not None and self.check is not None and self.check.failed:
            notes.append(
                f"The model values the logged policy at {self.check.model:.4g}, and the subjects earned "
                f"{self.check.subjects:.4g}. The interval is widened by that error."
            )
        if self._lacks_past:
            notes.append(
                "The history predicts what the state does not, and the episodes are too few or too long to regress on "
                "it, so the interval is widened. A shorter horizon would allow that."
            )
        followed = [count for policy in policies if (count := self.effective_subjects[policy]) is not None]
        if self._dynamics is None and min(followed, default=np.inf) < FEWEST_SUBJECTS:
            notes.append("Hardly any subject followed the policy to the end, so the value rests on the regression.")
        if not log.data.rewards.any():
            notes.append("Every reward is 0. The interval takes an event that was not seen to be worth 1.")
        if (unsupported := max(map(self.unsupported, policies))) >= _NOTEWORTHY:
            notes.append(
                f"The policy goes where there is no data, in {unsupported:.0%} of its trajectories. From there the "
                "value is a guess, and the interval is widened."
            )
            if log.has_few_rewards:
                low, high = log.reward_range
                notes.append(f"The interval does not allow for a reward there below {low:g} or above {high:g}.")
        return tuple(notes)
