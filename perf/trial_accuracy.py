"""`lb.evaluate` on random trials, beside importance sampling: `python perf/trial_accuracy.py SAMPLES TRIALS`."""

import sys

import numpy as np
from joblib import Parallel, delayed

import lowdata_baselines as lb
import lowdata_gym as ld
from random_trials import RandomTrial

FIRST_TRIAL = 160  # past those that the method was developed on


def measured(trial, samples):
    truth, policy, found = trial.truth(), ld.batched(trial.target), []
    for seed in range(samples):
        data = trial.data(seed)
        problem = ld.Problem.of(data, horizon=trial.horizon)
        ours, weighted = (estimator(data, problem, policy) for estimator in (lb.evaluate, lb.importance_sampling))
        low, high = ours.interval
        found.append((ours.value - truth, weighted.value - truth, low <= truth <= high, high - low))
    errors, rival_errors, covered, widths = np.transpose(found)
    rmse = np.sqrt(np.mean(errors**2))
    return rmse / np.sqrt(np.mean(rival_errors**2)), covered.mean(), widths.mean() / rmse


def main(samples, count):
    trials = [RandomTrial(FIRST_TRIAL + i) for i in range(count)]
    rows = np.array(Parallel(-1)(delayed(measured)(trial, samples) for trial in trials))
    print("| Trial | RMSE / importance sampling's | Coverage | Width / RMSE |\n|---|---|---|---|")
    summaries = {"least": rows.min(axis=0), "median": np.median(rows, axis=0), "most": rows.max(axis=0)}
    for name, (ratio, coverage, width) in [*zip(trials, rows, strict=True), *summaries.items()]:
        print(f"| {name} | {ratio:.2f} | {coverage:.0%} | {width:.1f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
