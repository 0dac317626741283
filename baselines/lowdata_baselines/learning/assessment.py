"""What a policy is worth when it was learnt from the very rows that it is judged on.

`evaluate` on all the rows flatters it. The policy is learnt again without each of K folds, which gives π_k, and

    optimism = the mean over k of  K × (V_without k(π_k) - V_all(π_k))

For an estimator that is a mean over subjects, a term is what π_k earns on the rows that it was learnt from, less what
it earns on the fold that was held out. No model has to be fitted to one small fold alone.
"""

from collections.abc import Callable

import numpy as np

from lowdata_baselines.evaluation.evaluate import Evaluations
from lowdata_baselines.evaluation.log import Log
from lowdata_baselines.learning.cloning import behaviour_cloning
from lowdata_baselines.learning.improvement import fits_a_table, improved
from lowdata_baselines.learning.policy import Assessment, LearntPolicy
from lowdata_gym.core import Array, Estimate, LowDataError, Policy, Problem, Transitions
from lowdata_gym.core.estimate import LEVEL, standard_error

FOLDS = 4
_FEWEST_SUBJECTS = 12  # with fewer, stretches of the episodes are held out, and the behaviour is fitted
_STRETCHES = 3  # in each fold
_FEWEST_ROWS = 12
_CHOICE = 1.35  # a gain's lower margin is so much longer, as a learner may find a gain in either direction
_TOO_LITTLE, _TOO_MUCH = 0.5, 1.0  # the shares of itself by which the optimism may be off, beside its standard error


def assessed(
    data: Transitions, problem: Problem, seed: int, policy: LearntPolicy, advance: Callable[[str], None] | None = None
) -> Assessment:
    """The value of a policy that `improved` gave, and its gain. `advance` is told of each fold, and of the end."""
    if len(data) < _FEWEST_ROWS:
        raise LowDataError(f"The data has {len(data)} rows, and holding some out takes at least {_FEWEST_ROWS}.")
    log, rng = Log(data, problem), np.random.default_rng(seed)
    problem = log.problem  # with its starts, which a fold's rows may lack
    has_subjects = log.has_subjects and log.subjects.count >= _FEWEST_SUBJECTS
    folds = _by_subject(log, rng) if has_subjects else np.arange(len(data)) * FOLDS * _STRETCHES // len(data) % FOLDS
    usual: Policy = "logged" if has_subjects else behaviour_cloning(data, problem, rng=rng)

    by_table = fits_a_table(log)  # a model would smooth away the very peaks that a policy from the table seeks

    def evaluated(rows: Transitions, policies: list[Policy], rough: int) -> Evaluations:
        return Evaluations(rows, problem, policies, LEVEL, np.random.default_rng(seed), rough, by_table)

    others, flattered, luck = [], np.zeros(FOLDS), np.zeros(FOLDS)
    for fold in range(FOLDS):
        rows = log.data[folds != fold]
        others.append(improved(rows, problem, rng))
        if has_subjects:  # what the kept subjects earned shows their luck, which is no optimism
            flattered[fold], luck[fold] = evaluated(rows, [others[-1], usual], rough=2).values
        else:
            (flattered[fold],) = evaluated(rows, [others[-1]], rough=1).values
        if advance:
            advance(f"fold {fold + 1} held out")
    whole = evaluated(data, [policy, usual, *others], rough=FOLDS)
    terms = FOLDS * (flattered - whole.values[2:] - (luck - luck.mean()))
    value, gain = whole.evaluation(0), whole.difference(0, 1)
    low, high = log.return_range
    held = "subjects" if has_subjects else "stretches of the rows"
    note = f"The value is lowered by {max(terms.mean(), 0):.3g} for the learning, found by holding out {held}."
    against = () if has_subjects else ("With so few episodes, the gain is on a clone of the logged behaviour.",)
    if advance:
        advance("judged on all rows")
    if len(policy.menu.tried()) == 1:  # with nothing to choose, the policy is the behaviour
        return Assessment(_corrected(value, 0 * terms, 1, (low, high), value.notes), Estimate(0.0, None, (0.0, 0.0)))
    return Assessment(
        _corrected(value, terms, 1, (low, high), (*value.notes, note)),
        _corrected(gain, terms, _CHOICE, (low - high, high - low), (*value.notes, note, *against)),
    )


def _by_subject(log: Log, rng: np.random.Generator) -> Array:
    """Each row's fold. The subjects are dealt out in order of their first action, so that each fold has its share."""
    subjects = log.subjects
    order = np.lexsort([rng.random(subjects.count), log.distance.rows.groups[subjects.firsts]])
    return np.asarray((np.argsort(order) % FOLDS)[subjects.of_row])


def _corrected(
    flattering: Estimate, terms: Array, longer: float, possible: tuple[float, float], notes: tuple[str, ...]
) -> Estimate:
    """An estimate less the optimism, with an interval that allows for the error of that too."""
    assert flattering.interval is not None
    optimism = max(float(terms.mean()), 0)
    doubts = np.hypot(standard_error(terms), optimism * np.array([_TOO_LITTLE, _TOO_MUCH]))
    below, above = np.hypot(np.subtract(flattering.interval, flattering.value), doubts)
    value = flattering.value - optimism
    value, low, high = np.clip([value, value - longer * below, value + above], *possible).tolist()
    return Estimate(value, None, (low, high), notes)
