"""The one rule of safe improvement: leave the logged behaviour as far as the evidence for a better action goes."""

from typing import NamedTuple

import numpy as np

from lowdata_gym.core import Array

DOUBT, SURE = 0.3, 1.3
"""The z-scores of a gain up to which the behaviour is kept whole, and from which it is left wholly."""
_TIE = 1e-9  # a gain that is no more than rounding, as a share of the values


class Options(NamedTuple):
    """What may be done in some states, and what the log does there.

    Attributes:
        logged: The behaviour's decision in each state.
        amounts: For continuous actions, those that are tried, by state and option. The behaviour's is the last.
    """

    logged: Array
    amounts: Array | None = None

    @property
    def behaviour(self) -> Array:
        """b: the probability of each option in each state."""
        if self.amounts is None:
            return self.logged
        return np.tile(np.eye(self.amounts.shape[1])[-1], (len(self.logged), 1))

    def improved(self, q: Array, errors: Array, allowed: Array | None) -> Array:
        """The probability of each option under π = (1 - g) b + g [a = a*].

        a* has the best lower bound on its gain, and g rises with the z-score of that gain. For continuous actions, g
        is rounded to 0 or 1.

        Args:
            q: The value of each option in each state.
            errors: The standard error of each gain, Q(s, a) - Σ b Q.
            allowed: The options that a* may be, or None for all.
        """
        behaviour, states = self.behaviour, np.arange(len(q))
        gains = q - (behaviour * q).sum(axis=1, keepdims=True)
        errors = errors + _TIE * np.abs(q).max(axis=1, keepdims=True) + 1e-300
        bounds = gains - DOUBT * errors
        if allowed is not None:
            bounds = np.where(allowed, bounds, -np.inf)
        best = bounds.argmax(axis=1)
        shares = np.clip(bounds[states, best] / errors[states, best] / (SURE - DOUBT), 0, 1)
        if self.amounts is not None:
            shares = shares.round()
        policy = (1 - shares[:, None]) * behaviour
        policy[states, best] += shares
        return np.asarray(policy)

    def decisions(self, policy: Array) -> Array:
        """Those that the options' probabilities come to."""
        return policy if self.amounts is None else np.einsum("so,soa->sa", policy, self.amounts)
