"""`lb.evaluate` beside MFMC and k-NN FQI-PE, each tuned in hindsight: `python perf/accuracy.py SAMPLES [CASE ...]`."""

import sys
import time

import numpy as np
from joblib import Parallel, delayed

import lowdata_baselines as lb
import lowdata_gym as ld
from evaluation_systems import CASES

SETTINGS = (1, 2, 3, 5, 10, 20, 40)
FIRST_SEED = 1000  # past the seeds that the method was developed on
SIN_VALUE_AT_RISK = 2.120


def attempt(estimator, *arguments):
    try:
        return estimator(*arguments, rng=np.random.default_rng(0))
    except ld.LowDataError:
        return None


def trial(case, problem, truth, seed):
    data, began = case.data(seed), time.perf_counter()
    ours = lb.evaluate(data, problem, case.policy, rng=np.random.default_rng(seed))
    seconds = time.perf_counter() - began
    rivals = [[attempt(method, data, problem, case.policy, n) for n in SETTINGS] for method in (lb.mfmc, lb.knn_fqi_pe)]
    return {
        "error": ours.value - truth,
        "covered": ours.interval[0] <= truth <= ours.interval[1],
        "width": ours.interval[1] - ours.interval[0],
        "unsupported": ours.unsupported,
        "seconds": seconds,
        "rivals": [[np.nan if e is None else e.value - truth for e in method] for method in rivals],
        "risk": [np.nan if e is None else lb.value_at_risk(e, 0.05) - SIN_VALUE_AT_RISK for e in (ours, *rivals[0])],
    }


def root_mean_square(errors):
    """Over the samples; infinite for a setting that failed on more than a tenth of them."""
    failed = np.isnan(errors)
    squares = np.nansum(np.square(errors), axis=0) / np.maximum((~failed).sum(axis=0), 1)
    return np.where(failed.mean(axis=0) > 0.1, np.inf, np.sqrt(squares))


def main(samples, names):
    print("| System | Rows | RMSE | Bias | Best MFMC | Best k-NN | Ratio | Coverage | Width | Off the data | Seconds |")
    print("|---" * 11 + "|")
    ratios, risks = [], []
    for name in names:
        case = CASES[name]()
        problem, truth = case.problem_and_truth
        trials = Parallel(-1)(delayed(trial)(case, problem, truth, FIRST_SEED + i) for i in range(samples))
        got = {key: np.array([t[key] for t in trials]) for key in trials[0]}
        ours, rivals = root_mean_square(got["error"]), root_mean_square(got["rivals"]).min(axis=1)
        print(
            f"| {name} | {case.rows:,} | {ours:.3g} | {got['error'].mean():.2g} | {rivals[0]:.3g} | {rivals[1]:.3g} "
            f"| {ours / rivals.min():.2g} | {got['covered'].mean():.0%} | {np.median(got['width']):.3g} "
            f"| {got['unsupported'].mean():.0%} | {np.median(got['seconds']):.2f} |",
            flush=True,
        )
        if name.startswith("sin"):
            risk = root_mean_square(got["risk"])
            risks.append(f"RMSE of the 5% VaR on {name}: {risk[0]:.3f}, and the best MFMC's {risk[1:].min():.3f}.")
        else:
            ratios.append(ours / rivals.min())
    print("", *risks, sep="\n")
    if ratios:
        print(f"Median ratio, without the sin system: {np.median(ratios):.2f}.")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:] or CASES)
