"""The HIV equations, written again for SciPy."""


def hiv_rates(_, state, action):
    t1, t2, i1, i2, v, e = state
    e1, e2 = 0.7 * (action % 2), 0.3 * (action // 2)
    i, p, q = i1 + i2, (1 - e1) * 8e-7 * v * t1, (1 - 0.34 * e1) * 1e-4 * v * t2
    cells = [10_000 - 0.01 * t1 - p, 31.98 - 0.01 * t2 - q, p - (0.7 + 1e-5 * e) * i1, q - (0.7 + 1e-5 * e) * i2]
    return [*cells, 70 * (1 - e2) * i - 13 * v - p - q, 1 + e * (0.3 * i / (i + 100) - 0.25 * i / (i + 500) - 0.1)]
