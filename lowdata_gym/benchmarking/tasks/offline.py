"""Tasks on a fixed dataset: estimate a policy's value, or learn a policy."""

from dataclasses import fields
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from lowdata_gym.benchmarking.tasks.given_policy import GivenPolicy
from lowdata_gym.benchmarking.tasks.source import Source, mean_and_error
from lowdata_gym.benchmarking.tasks.task import Call, Outcome, Reference, Task
from lowdata_gym.core import LowDataError, Policy, Problem, Transitions


class OfflineTask(Task):
    """A task whose trial is a dataset."""

    def __init__(self, env_id: Any, behaviour: Policy | None, settings: dict[str, Any]) -> None:
        own = {field.name for field in fields(Task)}
        super().__init__(**{name: value for name, value in settings.items() if name in own})
        self.source = Source(env_id, behaviour, **{name: value for name, value in settings.items() if name not in own})
        if "sizes" not in settings and self.source.pool is not None:
            self.sizes = tuple(sorted({max(1, len(self.source.pool) // share) for share in (16, 4, 1)}))

    def reference(self, size: int) -> Reference:
        self.source.require(size)
        return self._truth

    @cached_property
    def _truth(self) -> Reference:
        self.source.problem  # noqa: B018  # settled here, so that workers receive it
        return self.truth()

    def truth(self) -> Reference:
        """The reference, which is the same at every size."""
        raise NotImplementedError

    def inputs(self, size: int, seed: int) -> tuple[Transitions, Problem]:
        return self.source.data(size, seed), self.source.problem


class EvaluationTask(OfflineTask):
    """Estimate a policy's expected return. An estimator is `f(data, problem, policy, rng)`.

    Args:
        name: The task's name.
        env_id: A Gymnasium id, an environment or a function that makes one. None needs `data` and `reference`.
        policy: The policy to evaluate.
        behaviour: The policy that the data is recorded under; random by default.
        reference: The true value, if it is known. By default it is measured on the environment.
        **more: The fields of `Task`, such as `sizes`; the keywords of `Problem.of`, such as `horizon`; and these.
            `data`: Transitions, a file or a catalogue name to draw whole episodes from.
            `design`: "episodes", or for a LowData environment a design of `ld.sample`. Without a behaviour,
            LowData environments are sampled uniformly.
            `arguments`: those of `gym.make`.
            `reset_options`: those of `reset`.
            `starts`: how many of a foreign environment's resets are the problem's starts (10).
    """

    def __init__(
        self,
        name: str,
        env_id: Any,
        policy: Policy,
        behaviour: Policy | None = None,
        *,
        reference: float | None = None,
        **more: Any,
    ) -> None:
        defaults = {
            "kind": "evaluation",
            "role": "estimator",
            "measure": "rmse",
            "baselines": ("mfmc", "knn-fqi-pe", "evaluate"),
        }
        if env_id is None and reference is None:
            raise LowDataError(
                "With no environment the truth cannot be measured; give the policy's value as reference=."
            )
        super().__init__(env_id, behaviour, defaults | more | {"name": name})
        self.policy, self._stated = policy, reference

    def truth(self) -> Reference:
        if self._stated is not None:
            return Reference(float(self._stated))
        return Reference(*mean_and_error(self.source.settled_returns(self.policy)))

    def attempt(self, algorithm: Call, inputs: tuple[Transitions, Problem], rng: np.random.Generator) -> Outcome:
        data, problem = inputs
        return self.scored(algorithm(data, problem, GivenPolicy(self.policy, problem, rng.spawn(1)[0]), rng=rng))

    def scored(self, estimate: Any) -> Outcome:
        """What an estimator's answer amounts to."""
        try:
            value = float(np.asarray(estimate).item() if isinstance(estimate, np.ndarray) else estimate)
        except (TypeError, ValueError):
            raise LowDataError(f"An estimator must return a number or an ld.Estimate, not {estimate!r}.") from None
        interval = getattr(estimate, "interval", None)
        return Outcome(value) if interval is None else Outcome(value, *map(float, interval))


class ControlTask(OfflineTask):
    """Learn a policy, which is then run on the environment. A learner is `f(data, problem, rng)`.

    Its score is 0 at the return of random actions and 1 at `best`.

    Args:
        name: The task's name.
        env_id: A Gymnasium id, an environment or a function that makes one.
        behaviour: The policy that the data is recorded under; random by default.
        best: The best known return. By default, the environment's reward threshold where its own time limit
            applies, or else the best single return of random actions and of the behaviour.
        episodes: The episodes that a learnt policy is scored on.
        **more: As for `EvaluationTask`.
    """

    def __init__(
        self,
        name: str,
        env_id: Any,
        behaviour: Policy | None = None,
        *,
        best: float | None = None,
        episodes: int = 20,
        **more: Any,
    ) -> None:
        defaults = {
            "kind": "control",
            "role": "learner",
            "measure": "normalised",
            "baselines": ("fqi", "fqi-knn"),
            "seeds": 10,
            "goal": 0.8,
        }
        if env_id is None:
            raise LowDataError("A learnt policy is scored on the environment, so a control task needs one.")
        super().__init__(env_id, behaviour, defaults | more | {"name": name})
        self._behaviour, self._best, self._episodes = behaviour, best, episodes

    def truth(self) -> Reference:
        source, best = self.source, self._best
        random = source.settled_returns(None)
        floor, error = mean_and_error(random)
        spec = source.environment().unwrapped.spec
        if best is None and spec is not None and spec.id in gym.registry:
            registered = gym.registry[spec.id]
            if registered.max_episode_steps == source.problem.horizon and source.problem.discount == 1:
                best = registered.reward_threshold
        if best is None:
            best = float(max(random.max(), source.returns(self._behaviour, 100).max()))
        if not best > floor:
            raise LowDataError(f"Random actions earn {floor:.6g}, and no better return is known; give one as best=.")
        return Reference(best, error, floor)

    def attempt(self, algorithm: Call, inputs: tuple[Transitions, Problem], rng: np.random.Generator) -> Outcome:
        policy = algorithm(*inputs, rng=rng)
        if policy is None:
            raise LowDataError("A learner must return a policy, and this one returned None.")
        return Outcome(float(self.source.returns(policy, self._episodes).mean()))
