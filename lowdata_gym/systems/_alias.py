"""Walker's alias method: one of many outcomes from one uniform, with no search."""

import numba
import numpy as np

from lowdata_gym.core import Array
from lowdata_gym.core.compiling import cached

OUTCOME = np.dtype([("kept", "f8"), ("choices", "u4", 2), ("state", "i4"), ("reward", "f4"), ("ends", "?")], align=True)
"""A slot's `choices` are itself, with probability `kept`, and otherwise its alias."""


@cached(numba.njit)
def pair_up(probabilities: Array, edges: Array, outcomes: Array) -> None:
    """Fill in `kept` and `choices` (Vose, 1991). Distribution i has the slots from `edges[i]` to `edges[i + 1]`."""
    for i in range(len(edges) - 1):
        slots = range(edges[i], edges[i + 1])
        for slot in slots:
            outcomes[slot].kept = probabilities[slot] * len(slots)
            outcomes[slot].choices[0] = outcomes[slot].choices[1] = slot
        short = [slot for slot in slots if outcomes[slot].kept < 1]
        tall = [slot for slot in slots if outcomes[slot].kept >= 1]
        while short and tall:
            filled, giver = short.pop(), tall[-1]
            outcomes[filled].choices[1] = giver
            outcomes[giver].kept -= 1 - outcomes[filled].kept
            if outcomes[giver].kept < 1:
                short.append(tall.pop())


@cached(numba.njit, inline="always")
def draw(i: int, uniform: float, edges: Array, outcomes: Array) -> tuple[int, float, bool]:
    """The state, reward and termination of an outcome of distribution i."""
    place = uniform * (edges[i + 1] - edges[i])
    slot = edges[i] + int(place)
    slot = outcomes[slot].choices[int(place - int(place) >= outcomes[slot].kept)]  # a branch would be mispredicted
    return outcomes[slot].state, outcomes[slot].reward, outcomes[slot].ends


@cached(numba.njit)
def pairs_of(states: Array, strides: tuple[int, ...], actions: Array) -> Array:
    """`states @ strides + actions`. NumPy is slow at that for whole numbers."""
    pairs = np.empty(len(states), np.int64)
    for row in range(len(states)):
        pair = actions[row]
        for part in range(len(strides)):
            pair += strides[part] * states[row, part]
        pairs[row] = pair
    return pairs


@cached(numba.njit)
def draw_many(distributions: Array, uniforms: Array, edges: Array, outcomes: Array) -> tuple[Array, Array, Array]:
    """`draw` for each of some distributions."""
    count = len(distributions)
    reached, rewards, ended = np.empty(count, np.int64), np.empty(count), np.empty(count, np.bool_)
    for row in range(count):
        reached[row], rewards[row], ended[row] = draw(distributions[row], uniforms[row], edges, outcomes)
    return reached, rewards, ended
