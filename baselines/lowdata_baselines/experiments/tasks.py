"""The benchmark tasks that need a baseline to score a run: risk and sampling."""

from typing import Any

import gymnasium as gym
import numpy as np

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_gym.benchmarking.tasks.task import Call, Outcome, Reference
from lowdata_gym.systems.sin_system import reference_policy


class RiskTask(ld.EvaluationTask):
    """Estimate the 5% value at risk, as that of the `returns` in an estimator's `Estimate`."""

    level = 0.05

    def truth(self) -> Reference:
        returns = self.source.settled_returns(self.policy).ravel()
        spread = np.sqrt(self.level * (1 - self.level) / len(returns))
        low, value, high = (lb.value_at_risk(returns, self.level + k * spread) for k in (-1, 0, 1))
        return Reference(value, (high - low) / 2)

    def scored(self, estimate: Any) -> Outcome:
        if getattr(estimate, "returns", None) is None:
            raise ld.LowDataError("A risk task needs a sample of returns: return ld.Estimate(value, returns).")
        return Outcome(lb.value_at_risk(estimate.returns, self.level))


class SamplingTask(ld.Task):
    """Choose where to measure, starting from a catalogue dataset. A sampler is `f(data, problem, rng)`.

    A size is the number of rows added. The value is then the number of candidates, or the optimality gap.
    """

    def __init__(self, name: str, env_id: str, start: str, **more: Any) -> None:
        super().__init__(name=name, kind="sampling", role="sampler", **more)
        self._env_id, self._start = env_id, start

    def reference(self, size: int) -> Reference:
        return Reference(1.0 if self.measure == "candidates" else 0.0)

    def inputs(self, size: int, seed: int) -> tuple[ld.Transitions, int]:
        return ld.load(self._start).replace(metadata={}), size

    def attempt(self, algorithm: Call, inputs: tuple[ld.Transitions, int], rng: np.random.Generator) -> Outcome:
        (data, size), env = inputs, gym.make(self._env_id)
        problem, next_look = ld.Problem.of(data), 1.0
        for added in range(1, size + 1):
            answer = algorithm(data, problem, rng=rng)
            if not isinstance(answer, tuple | list) or len(answer) != 2:
                raise ld.LowDataError(f"A sampler must return (state, action), not {answer!r}.")
            data = ld.concatenate([data, ld.sample_at(env, [answer[0]], [answer[1]])])
            if added >= next_look or added == size:  # neither value ever grows, so a run that is done can stop
                next_look = 1.1 * added
                value = (
                    len(lb.candidate_policies(data, problem))
                    if self.measure == "candidates"
                    else lb.optimality_gap(data, problem)
                )
                if value <= self.reference(size).value:
                    break
        return Outcome(float(value))


def _sampler(rule: str) -> Call:
    def sampler(data: ld.Transitions, problem: ld.Problem, rng: np.random.Generator | None = None) -> tuple[Any, int]:
        return lb.next_sample(data, problem, rule, rng=rng)

    sampler.role = "sampler"  # type: ignore[attr-defined]
    return sampler


OPTIMISTIC, MINMAX, UNIFORM = map(_sampler, ("optimistic", "minmax", "uniform"))

TASKS = (
    RiskTask(
        "sin-risk",
        "LowData/SinSystem-v0",
        reference_policy,
        kind="risk",
        sizes=(100, 400, 2500),
        goal=0.1,
        baselines=("mfmc", "evaluate"),
        about="the 5% value at risk of the policy -s/2, from uniform rows",
    ),
    SamplingTask(
        "toy-sampling",
        "LowData/AdditiveToy-v0",
        "additive-toy/start-v0",
        measure="candidates",
        goal=1,
        sizes=(3, 6, 16, 100),
        baselines=("optimistic", "uniform"),
        about="leave one of 125 policies",
    ),
    SamplingTask(
        "puddle-sampling",
        "LowData/PuddleWorld-v0",
        "puddle-world/start-v0",
        measure="gap",
        goal=0.01,
        sizes=(100, 1000, 4996),
        seeds=1,
        baselines=("optimistic", "uniform"),
        about="prove the best of 4^25 plans",
    ),
)
