"""How often the benchmark's 95% intervals hold: `python perf/intervals.py [SIMULATIONS] [RESULTS]`.

Normal errors are unbiased and biased in turn. Real runs are each cell of the leaderboard, resampled; cells with a
failure that leaves no interval, or whose runs are all alike, are left out.
"""

import itertools
import sys

import numpy as np

import lowdata_gym as ld
from lowdata_gym.benchmarking.reports import aggregate, scores

NORMAL_SEEDS, REAL_SEEDS = (2, 3, 5, 10, 20), (10, 20)
rng = np.random.default_rng(1)


def holds(interval, truth):
    return interval[0] - 1e-12 <= truth <= interval[1] + 1e-12


def of_cell(draws, measure, truth):
    """For pairs of samples of one algorithm: whether the first's interval holds, and whether they seem to differ."""
    return [
        (holds(scores.interval(a, measure), truth), not holds(scores.difference(a, b, measure)[1:], 0))
        for a, b in draws
    ]


def normal(measure, seeds, simulations):
    found = []
    for bias in (0, 0.1):
        errors = rng.normal(bias, 0.1, (simulations // 2, 2, seeds))
        found += (
            of_cell(errors**2, measure, np.hypot(bias, 0.1)) if measure == "rmse" else of_cell(errors, measure, bias)
        )
    return found


def normal_across(seeds, simulations):
    draws = rng.normal(np.linspace(0.2, 0.8, 4)[:, None], 0.2, (simulations // 10, 2, 4, seeds))
    return [across(list(a), list(b), 0.5) for a, b in draws]


def across(first, second, truth):
    iqm, chance = aggregate.interquartile_mean(first), aggregate.probability_of_improvement(first, second)
    return holds((iqm["low"], iqm["high"]), truth), not holds((chance["low"], chance["high"]), 0.5)


def real_cells(results):
    runs = results.runs[results.runs["declined"].isna()]
    for (task, algorithm, size), cell in runs.groupby(["task", "algorithm", "size"]):
        yield task, algorithm, size, results.settings["tasks"][task]["measure"], cell


def real(results, wanted, seeds, simulations):
    found = []
    for *_, measure, cell in real_cells(results):
        terms = scores.terms(cell, measure)
        if measure in wanted and np.isfinite(terms).all() and np.ptp(terms) > 1e-9:
            found += of_cell(rng.choice(terms, (simulations // 20, 2, seeds)), measure, scores.score(terms, measure))
    return found


def real_pairs(results, seeds, simulations):
    by_size, found = {}, []
    for task, _, size, measure, cell in real_cells(results):
        if np.isfinite(terms := scores.terms(cell.sort_values("seed"), measure)).all():
            by_size.setdefault((task, size, measure, len(terms)), []).append(terms)
    for (*_, measure, count), cells in by_size.items():
        for a, b in itertools.combinations(cells, 2):
            truth = scores.score(a, measure) - scores.score(b, measure)
            for chosen in rng.integers(count, size=(simulations // 200, seeds)) if np.ptp(a - b) > 1e-9 else ():
                found.append(holds(scores.difference(a[chosen], b[chosen], measure)[1:], truth))
    return np.mean(found)


def real_across(results, seeds, simulations):
    by_algorithm, found = {}, []
    for task, algorithm, size, measure, cell in real_cells(results):
        if (scaled := scores.scaled(cell, measure)) is not None:
            place = results.settings["tasks"][task]["sizes"].index(size)
            by_algorithm.setdefault((algorithm, measure, place), []).append(scaled)
    for by_task in (each for each in by_algorithm.values() if len(each) > 1):
        truth = aggregate.interquartile_mean([np.repeat(each, 4) for each in by_task])["iqm"]
        for _ in range(simulations // 200):
            found.append(across(*([rng.choice(each, seeds) for each in by_task] for _ in range(2)), truth))
    return found


def line(name, found):
    return f"| {name} | " + " | ".join("{:.1%} / {:.1%}".format(*np.mean(each, axis=0)) for each in found) + " |"


def main(simulations=4000, folder=None):
    count, results = int(simulations), ld.load_results(folder) if folder else ld.leaderboard()
    heads = [*(f"normal, {n} seeds" for n in NORMAL_SEEDS), *(f"real, {n}" for n in REAL_SEEDS)]
    print("| Covers / differs from itself | " + " | ".join(heads) + " |\n" + "|---" * (1 + len(heads)) + "|")
    for name, measures in (("A mean", scores.SCALED), ("An RMSE", ("rmse",))):
        found = [normal(measures[0], n, count) for n in NORMAL_SEEDS]
        print(line(name, found + [real(results, measures, n, count) for n in REAL_SEEDS]), flush=True)
    found = [real_pairs(results, n, count) for n in REAL_SEEDS]
    print("| The difference of two algorithms |" + " |" * len(NORMAL_SEEDS), *(f"{each:.1%} |" for each in found))
    found = [normal_across(n, count) for n in NORMAL_SEEDS] + [real_across(results, n, count) for n in REAL_SEEDS]
    print(line("IQM / improvement", found))


if __name__ == "__main__":
    main(*sys.argv[1:])
