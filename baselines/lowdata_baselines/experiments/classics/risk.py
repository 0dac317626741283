"""The distribution of returns and its 5% value at risk, true and estimated."""

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.experiments.classics import Comparison, Reproduction
from lowdata_baselines.experiments.classics.sin_samples import published_grid, sin_system
from lowdata_gym.core.figures import new_figure
from lowdata_gym.systems.sin_system import reference_policy

TRUE_RISK = 2.120


def reproduce() -> Reproduction:
    env = sin_system()
    data, problem = published_grid(env, 10_000, 0), ld.Problem.of(env)
    truth = ld.monte_carlo(env, reference_policy, 200_000, 0)
    estimates = {
        "The truth": truth,
        "MFMC, n = 10,000, p = 100": lb.mfmc(data, problem, reference_policy, 100),
        "evaluate, n = 10,000": lb.evaluate(data, problem, reference_policy),
    }
    figure, panels = new_figure(columns=3, size=(4.4, 3.7))
    for axes, (title, estimate) in zip(panels, estimates.items(), strict=True):
        lb.plot_returns(estimate, 0.05, axes)
        axes.set(title=title, xlim=(1.6, 2.8))
    numbers = [
        {"method": title, "level": percent / 100, "value_at_risk": lb.value_at_risk(estimate, percent / 100)}
        for title, estimate in estimates.items()
        for percent in range(1, 100)
    ]
    assert truth.returns is not None
    risks = {title: lb.value_at_risk(estimate, 0.05) for title, estimate in estimates.items()}
    comparisons = [
        Comparison("true deviation of returns", float(truth.returns.std()), 0.121, "computed", 1e-3),
        Comparison("true 5% VaR", risks.pop("The truth"), TRUE_RISK, "computed", 0.003),
        *(Comparison(f"5% VaR: {title}", risk, TRUE_RISK, "truth") for title, risk in risks.items()),
    ]
    return Reproduction(figure, numbers, comparisons)
