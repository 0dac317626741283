"""An outcome with few values, such as termination: a classifier chosen by cross-validation."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from lowdata_gym.core import Array
from lowdata_gym.core.seeds import draw_seed

_FOLDS = 5
_MOST_COMPARED = 3000
_MOST_FITTED = 200_000
_RESAMPLES = 8


class Classifier:
    """Draws an outcome given the step's inputs and the state that it reached.

    Thresholds on either, straight and curved boundaries, and pure chance are all tried. The other worlds are
    fits to resampled rows.

    Attributes:
        error: The cross-validated mean square miss of the expected outcome.
    """

    def __init__(self, inputs: Array, reached: Array, outcomes: Array, rng: np.random.Generator) -> None:
        self._values, classes = np.unique(outcomes, return_inverse=True)
        self.error, self._seed = 0.0, draw_seed(rng)
        if len(self._values) == 1:
            return
        order = rng.permutation(len(classes))
        self._views = {"reached": slice(inputs.shape[1], None), "inputs": slice(inputs.shape[1]), "both": slice(None)}
        features = np.hstack([inputs, reached]).astype(np.float32)
        rows = order[:_MOST_COMPARED][np.argsort(classes[order[:_MOST_COMPARED]], kind="stable")]
        best = np.inf
        for candidate in self._candidates(len(rows), reached.shape[1]):
            chances = self._held_out(candidate, features[rows], classes[rows])
            score = ((chances - np.eye(len(self._values))[classes[rows]]) ** 2).sum()
            if score < 0.95 * best:  # a later, more flexible candidate has to be clearly better
                best, self._chosen = score, candidate
                self.error = float(np.mean((chances @ self._values - outcomes[rows]) ** 2))
            if best == 0:
                break
        rows = order[:_MOST_FITTED]
        samples = [rows, *(rng.choice(rows, len(rows)) for _ in range(_RESAMPLES))]
        self._fits = [self._fitted(self._chosen, features[sample], classes[sample]) for sample in samples]

    def _candidates(self, rows: int, axes: int) -> Iterator[tuple[str, Any]]:
        from sklearn.dummy import DummyClassifier
        from sklearn.ensemble import ExtraTreesClassifier
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import PolynomialFeatures
        from sklearn.tree import DecisionTreeClassifier

        for view in ("reached", "inputs"):
            yield view, DecisionTreeClassifier(criterion="entropy", random_state=self._seed)
        yield "both", DummyClassifier()
        yield "reached", LogisticRegression(C=1e4)
        yield "both", LogisticRegression()
        yield "both", DecisionTreeClassifier(criterion="entropy", random_state=self._seed)
        if axes <= 8:
            for view, strength in (("reached", 1e3), ("inputs", 1.0)):
                yield view, make_pipeline(PolynomialFeatures(2), LogisticRegression(C=strength))
        yield (
            "both",
            ExtraTreesClassifier(
                10, min_samples_leaf=max(2, int(rows**0.5 / 5)), max_features=None, random_state=self._seed
            ),
        )

    def _fitted(self, candidate: tuple[str, Any], features: Array, classes: Array) -> Any:
        from sklearn.base import clone
        from sklearn.dummy import DummyClassifier

        view, model = candidate
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a fit that has not converged loses the comparison
            return (clone(model) if np.ptp(classes) else DummyClassifier()).fit(features[:, self._views[view]], classes)

    def _chances(self, view: str, fit: Any, features: Array) -> Array:
        chances = np.zeros((len(features), len(self._values)))
        chances[:, fit.classes_] = fit.predict_proba(features[:, self._views[view]])
        return chances

    def _held_out(self, candidate: tuple[str, Any], features: Array, classes: Array) -> Array:
        chances, folds = np.empty((len(classes), len(self._values))), np.arange(len(classes)) % _FOLDS
        for held in (folds == fold for fold in np.unique(folds)):
            fit = self._fitted(candidate, features[~held], classes[~held])
            chances[held] = self._chances(candidate[0], fit, features[held])
        return chances

    def draw(self, inputs: Array, reached: Array, dice: Array, worlds: Array | None) -> Array:
        """An outcome for each line, in the best guess or in its world."""
        if len(self._values) == 1:
            return np.repeat(self._values, len(dice))
        features = np.hstack([inputs, reached]).astype(np.float32)
        fits = np.zeros(len(dice), int) if worlds is None else 1 + worlds % _RESAMPLES
        chances = np.empty((len(dice), len(self._values)))
        for fit in np.unique(fits):
            chances[fits == fit] = self._chances(self._chosen[0], self._fits[fit], features[fits == fit])
        return np.asarray(self._values[(chances.cumsum(axis=1)[:, :-1] <= dice[:, None]).sum(axis=1)])
