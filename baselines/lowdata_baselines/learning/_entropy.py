"""The compiled part of interpolation by local maximum entropy (Arroyo and Ortiz, 2006)."""

import numpy as np

from lowdata_baselines.compiled import inlined, kernel
from lowdata_gym.core import Array

_NEWTON_STEPS = 4
_LONGEST_STEP = 3.0  # in the log of a weight; a longer one would overshoot


@kernel
def weigh(anchors: Array, points: Array, nearest: Array, weights: Array, locality: float, ridge: float) -> None:
    """w_i ∝ exp(-locality ‖x_i‖² + λ · x_i), with λ such that Σ w_i x_i = -ridge λ.

    x_i is the offset of a point's neighbour i, as a share of the farthest's.
    """
    count, axes = nearest.shape[1], anchors.shape[1]
    offsets, logs, tilts = np.empty((count, axes)), np.empty(count), np.empty(count)
    multiplier, step, hessian = np.empty(axes), np.empty(axes), np.empty((axes, axes))
    for line in range(len(points)):
        _place(anchors, points[line], nearest[line], offsets, logs)
        for i in range(count):
            logs[i] *= -locality
        multiplier[:] = 0
        for _ in range(_NEWTON_STEPS):
            _softmax(logs, weights[line])
            _moments(offsets, weights[line], step, hessian)
            for j in range(axes):
                step[j] += ridge * multiplier[j]
                hessian[j, j] += ridge
            _solve(hessian, step)
            longest = _LONGEST_STEP
            for i in range(count):
                tilts[i] = 0
                for j in range(axes):
                    tilts[i] += offsets[i, j] * step[j]
                longest = max(longest, abs(tilts[i]))
            for i in range(count):
                logs[i] -= tilts[i] * _LONGEST_STEP / longest
            for j in range(axes):
                multiplier[j] -= step[j] * _LONGEST_STEP / longest
        _softmax(logs, weights[line])


@inlined
def _place(anchors: Array, point: Array, nearest: Array, offsets: Array, squares: Array) -> None:
    """Fill in the neighbours' offsets and their squared lengths, of which the largest is 1."""
    largest = 1e-300
    for i in range(len(nearest)):
        squares[i] = 0
        for j in range(len(point)):
            offsets[i, j] = anchors[nearest[i], j] - point[j]
            squares[i] += offsets[i, j] ** 2
        largest = max(largest, squares[i])
    offsets /= np.sqrt(largest)
    squares /= largest


@inlined
def _softmax(logs: Array, weights: Array) -> None:
    for i in range(len(logs)):
        weights[i] = np.exp(logs[i])
    weights /= weights.sum()


@inlined
def _moments(offsets: Array, weights: Array, mean: Array, covariance: Array) -> None:
    """Fill in the mean, and the lower triangle of the covariance."""
    for j in range(len(mean)):
        mean[j] = 0
        for i in range(len(weights)):
            mean[j] += weights[i] * offsets[i, j]
        for m in range(j + 1):
            covariance[j, m] = -mean[j] * mean[m]
            for i in range(len(weights)):
                covariance[j, m] += weights[i] * offsets[i, j] * offsets[i, m]


@inlined
def _solve(matrix: Array, vector: Array) -> None:
    """vector ← matrix⁻¹ vector, by Cholesky's method in place. LAPACK's call costs far more than so small a solve."""
    size = len(vector)
    for j in range(size):
        for m in range(j + 1):
            for p in range(m):
                matrix[j, m] -= matrix[j, p] * matrix[m, p]
            matrix[j, m] = np.sqrt(matrix[j, m]) if m == j else matrix[j, m] / matrix[m, m]
        for p in range(j):
            vector[j] -= matrix[j, p] * vector[p]
        vector[j] /= matrix[j, j]
    for j in range(size - 1, -1, -1):
        for p in range(j + 1, size):
            vector[j] -= matrix[p, j] * vector[p]
        vector[j] /= matrix[j, j]
