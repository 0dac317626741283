"""`lb.evaluate` on 1,000 rows of the recipes: `python perf/domain_accuracy.py SAMPLES [DOMAIN ...]`."""

import sys

import numpy as np
from joblib import Parallel, delayed

import lowdata_baselines as lb
import lowdata_gym as ld

DOMAINS = ("wet-chicken", "sepsis", "tumour-growth", "car-on-hill", "graph", "two-stage-trial", "mobile-health")
PAIRS = (("random", "medium"), ("random", "expert"), ("medium", "expert"), ("medium", "random"))  # logged, evaluated
ROWS = 1000
FIRST_SEED = 2000  # past the seeds that the method was developed on


def row(name, recipe, policy, samples):
    domain = ld.domain(name)
    truth, seeds = domain.values[policy], range(FIRST_SEED, FIRST_SEED + samples)
    found = [lb.evaluate(domain.dataset(recipe, ROWS, seed), domain.problem, domain.policies[policy]) for seed in seeds]
    errors, (low, high) = np.array([each.value for each in found]) - truth, np.transpose([e.interval for e in found])
    rmse, covered = np.sqrt(np.mean(errors**2)), np.mean((low <= truth) & (truth <= high))
    warned = np.mean([any("no data" in note for note in each.notes) for each in found])
    cells = f"{truth:.3g} | {rmse:.3g} | {errors.mean():.2g} | {covered:.0%} | {np.mean(high - low) / rmse:.1f}"
    return f"| {name} | {recipe} | {policy} | {cells} | {warned:.0%} |"


def main(samples, *names):
    print("| System | Logged | Evaluated | Truth | RMSE | Bias | Coverage | Width / RMSE | Says it lacks data |")
    print("|---" * 9 + "|")
    rows = (delayed(row)(name, *pair, int(samples)) for name in names or DOMAINS for pair in PAIRS)
    for line in Parallel(-1, return_as="generator")(rows):
        print(line, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
