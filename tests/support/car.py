import numpy as np


def car_rates(t, state, force):
    p, v = state
    if p < 0:
        slope, bend = 2 * p + 1, 2
    else:
        slope, bend = (1 + 5 * p**2) ** -1.5, -15 * p * (1 + 5 * p**2) ** -2.5
    return np.array([v, (force - 9.81 * slope - v**2 * slope * bend) / (1 + slope**2)])
