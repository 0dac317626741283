"""An outcome with few values, such as termination: a classifier chosen by cross-validation."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from lowdata_gym.core import Array
from lowdata_gym.core.distributions import Categorical
from lowdata_gym.core.seeds import draw_seed

_FOLDS = 5
_MOST_COMPARED, _MOST_FITTED = 3000, 200_000  # rows, which bounds the cost
_RESAMPLES = 8  # the bootstrap fits that the posterior samples share
_CLEARLY_BETTER = 0.95  # the share of the Brier score that a later, more flexible candidate must come under
_SHARP, _NEARLY_SHARP = 1e4, 1e3  # logistic regression's C, for a boundary that the state reached decides
_MOST_QUADRATIC_AXES = 8
_TREES = 10


class Classifier:
    """Draws an outcome given the step's inputs and the state that it reached.

    Thresholds on either, and straight and curved boundaries, sharp or soft, are all tried. The posterior samples
    are fits to resampled rows.

    Attributes:
        error: The cross-validated mean square residual of the expected outcome.
    """

    def __init__(self, inputs: Array, reached: Array, outcomes: Array, rng: np.random.Generator) -> None:
        self._values, classes = np.unique(outcomes, return_inverse=True)
        self.error = 0.0
        self._seed = draw_seed(rng)
        if len(self._values) == 1:
            return
        order = rng.permutation(len(classes))
        self._views = {"reached": slice(inputs.shape[1], None), "inputs": slice(inputs.shape[1]), "both": slice(None)}
        features = np.hstack([inputs, reached]).astype(np.float32)
        rows = order[:_MOST_COMPARED]
        rows = rows[np.argsort(classes[rows], kind="stable")]  # which stratifies the folds
        best = np.inf
        for candidate in self._candidates(len(rows), reached.shape[1]):
            probabilities = self._held_out(candidate, features[rows], classes[rows])
            score = ((probabilities - np.eye(len(self._values))[classes[rows]]) ** 2).sum()
            if score < _CLEARLY_BETTER * best:
                best, self._chosen = score, candidate
                self.error = float(np.mean((probabilities @ self._values - outcomes[rows]) ** 2))
            if best == 0:
                break
        rows = order[:_MOST_FITTED]
        resamples = [rows, *(rng.choice(rows, len(rows)) for _ in range(_RESAMPLES))]
        self._fits = [self._fitted(self._chosen, features[some], classes[some]) for some in resamples]

    def _candidates(self, rows: int, axes: int) -> Iterator[tuple[str, Any]]:
        from sklearn.ensemble import ExtraTreesClassifier
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import PolynomialFeatures
        from sklearn.tree import DecisionTreeClassifier

        for view in ("reached", "inputs"):
            yield view, DecisionTreeClassifier(criterion="entropy", random_state=self._seed)
        yield "both", LogisticRegression()  # before any that cannot see the action, so a small effect of it is kept
        yield "reached", LogisticRegression(C=_SHARP, class_weight="balanced")  # or a rare class would shrink
        yield "both", DecisionTreeClassifier(criterion="entropy", random_state=self._seed)
        if axes <= _MOST_QUADRATIC_AXES:
            sharp = LogisticRegression(C=_NEARLY_SHARP, class_weight="balanced")
            yield "reached", make_pipeline(PolynomialFeatures(2), sharp)
            yield "inputs", make_pipeline(PolynomialFeatures(2), LogisticRegression())
        leaf = max(2, int(rows**0.5 / 5))  # leaves that grow with the data give steady probabilities
        yield "both", ExtraTreesClassifier(_TREES, min_samples_leaf=leaf, max_features=None, random_state=self._seed)

    def _fitted(self, candidate: tuple[str, Any], features: Array, classes: Array) -> Any:
        from sklearn.base import clone
        from sklearn.dummy import DummyClassifier

        view, model = candidate
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a fit that has not converged loses the comparison
            return (clone(model) if np.ptp(classes) else DummyClassifier()).fit(features[:, self._views[view]], classes)

    def _probabilities(self, view: str, fit: Any, features: Array) -> Array:
        probabilities = np.zeros((len(features), len(self._values)))
        probabilities[:, fit.classes_] = fit.predict_proba(features[:, self._views[view]])
        return probabilities

    def _held_out(self, candidate: tuple[str, Any], features: Array, classes: Array) -> Array:
        probabilities = np.empty((len(classes), len(self._values)))
        folds = np.arange(len(classes)) % _FOLDS
        for held in (folds == fold for fold in np.unique(folds)):
            fit = self._fitted(candidate, features[~held], classes[~held])
            probabilities[held] = self._probabilities(candidate[0], fit, features[held])
        return probabilities

    def draw(self, inputs: Array, reached: Array, uniforms: Array, samples: Array | None) -> Array:
        """An outcome for each line, under the fit to all rows or under its posterior sample."""
        if len(self._values) == 1:
            return np.repeat(self._values, len(uniforms))
        features = np.hstack([inputs, reached]).astype(np.float32)
        fits = np.zeros(len(uniforms), int) if samples is None else 1 + samples % _RESAMPLES
        probabilities = np.empty((len(uniforms), len(self._values)))
        for fit in np.unique(fits):
            probabilities[fits == fit] = self._probabilities(self._chosen[0], self._fits[fit], features[fits == fit])
        return np.asarray(self._values[Categorical(probabilities, 0).quantiles(uniforms)])
