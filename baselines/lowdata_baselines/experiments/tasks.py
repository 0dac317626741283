"""The benchmark tasks that need a baseline to score a run: risk and sampling."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_gym.benchmarking.kinds.evaluation import Evaluation
from lowdata_gym.benchmarking.recipes import Sampled
from lowdata_gym.benchmarking.suite import of_system
from lowdata_gym.benchmarking.task import Call, Outcome, Reference, Task, Trial
from lowdata_gym.benchmarking.testbed import Testbed
from lowdata_gym.benchmarking.testbeds import testbed


@dataclass(frozen=True, eq=False)
class Risk(Evaluation):
    """Estimate a policy's value at risk, as that of the `returns` in an estimator's `Estimate`."""

    level: float = 0.05

    name = "risk"

    def reference(self, task: Task) -> Reference:
        returns = task.domain.settled_returns(self.policy()).ravel()
        spread = np.sqrt(self.level * (1 - self.level) / len(returns))
        low, value, high = (lb.value_at_risk(returns, self.level + k * spread) for k in (-1, 0, 1))
        return Reference("rmse", value, (high - low) / 2, floor=0.0)

    def outcome(self, estimate: Any) -> Outcome:
        if getattr(estimate, "returns", None) is None:
            raise ld.LowDataError("A risk task needs a sample of returns: return ld.Estimate(value, returns).")
        return Outcome(lb.value_at_risk(estimate.returns, self.level))


@dataclass(frozen=True)
class FirstRows:
    """The rows that a sampler starts from, whatever the size: a catalogue dataset."""

    name: str

    def rows(self, domain: Testbed, size: int, seed: int) -> ld.Transitions:
        return ld.load(self.name)

    def earned(self, domain: Testbed) -> float:
        return np.nan


@dataclass(frozen=True)
class Sampling:
    """Choose where to measure. A sampler is `f(data, problem, rng)`, and a size is the number of rows that it adds.

    Attributes:
        measure: What is then left: the number of "candidates", or the optimality "gap".
    """

    measure: str
    name = "sampling"
    role = "sampler"

    def reference(self, task: Task) -> Reference:
        return Reference(self.measure, 1.0 if self.measure == "candidates" else 0.0)

    def attempt(self, task: Task, trial: Trial, algorithm: Call, rng: np.random.Generator) -> Outcome:
        data, env, next_look = trial.data, task.domain.make(), 1.0
        for added in range(1, trial.size + 1):
            answer = algorithm(data, task.problem, rng=rng)
            if not isinstance(answer, tuple | list) or len(answer) != 2:
                raise ld.LowDataError(f"A sampler must return (state, action), not {answer!r}.")
            data = ld.concatenate([data, ld.sample_at(env, [answer[0]], [answer[1]])])
            if added >= next_look or added == trial.size:  # neither value ever grows, so a run that is done can stop
                next_look = 1.1 * added
                if (value := self._left(data, task.problem)) <= task.reference().value:
                    break
        return Outcome(value)

    def _left(self, data: ld.Transitions, problem: ld.Problem) -> float:
        if self.measure == "candidates":
            return float(len(lb.candidate_policies(data, problem)))
        return float(lb.optimality_gap(data, problem))


def _sampler(rule: str) -> Call:
    def sampler(data: ld.Transitions, problem: ld.Problem, rng: np.random.Generator | None = None) -> tuple[Any, int]:
        return lb.next_sample(data, problem, rule, rng=rng)

    sampler.role = "sampler"  # type: ignore[attr-defined]
    return sampler


OPTIMISTIC, MINMAX, UNIFORM = map(_sampler, ("optimistic", "minmax", "uniform"))

TASKS = (
    Task(
        "sin-risk",
        testbed("sin-system"),
        Sampled(),
        Risk(of_system("sin_system:reference_policy")),
        sizes=(100, 400, 2500),
        baselines=("mfmc", "evaluate"),
        goal=0.1,
        version=1,
        about="the 5% value at risk of the policy -s/2, from uniform rows",
    ),
    Task(
        "toy-sampling",
        testbed("additive-toy"),
        FirstRows("additive-toy/start-v0"),
        Sampling("candidates"),
        sizes=(3, 6, 16, 100),
        baselines=("optimistic", "uniform"),
        goal=1,
        version=1,
        about="leave one of 125 policies",
    ),
    Task(
        "puddle-sampling",
        testbed("puddle-world"),
        FirstRows("puddle-world/start-v0"),
        Sampling("gap"),
        sizes=(100, 1000, 4996),
        seeds=1,
        baselines=("optimistic", "uniform"),
        goal=0.01,
        version=1,
        about="prove the best of 4^25 plans",
    ),
)
