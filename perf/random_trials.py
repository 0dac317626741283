"""Random trials with known values, for `trial_accuracy.py`. Trial k is the same every time."""

import numpy as np
from scipy.special import expit

import lowdata_gym as ld


class RandomTrial:
    """Covariates that drift and respond to treatment, with some of the things that make real trials hard."""

    def __init__(self, number):
        rng = np.random.default_rng([7, number])
        self.horizon = int(rng.choice([1, 1, 2, 2, 3, 4, 6, 10, 16]))
        self.subjects = int(rng.choice([60, 120, 300, 800] if self.horizon < 5 else [40, 80, 150]))
        width = self.width = int(rng.choice([1, 2, 3, 4, 8]))
        self.traits = {
            name: bool(rng.random() < chance)
            for name, chance in {
                "by stage": 0.4,
                "hidden": 0.3,
                "noisy": 0.25,
                "curved": 0.35,
                "confounded": 0.35,
                "final": 0.4,
                "deaths": 0.15,
                "dropouts": 0.25,
                "tailored": 0.5,
            }.items()
        }
        self.outcome = str(rng.choice(["normal", "normal", "binary", "count", "ordinal", "heavy"]))
        sparse = rng.random((4, width)) < 2 / width
        self.slope, self.modifier, self.push, self.choice = (
            rng.normal(0, [[0.6], [0.4], [0.4], [0.6]], (4, width)) * sparse
        )
        self.persistence = rng.uniform(0.2, 0.95, width)
        self.effects = rng.normal(0, 0.4) + self.traits["by stage"] * rng.normal(0, 0.5, self.horizon)
        self.gains = 1 + self.traits["by stage"] * rng.normal(0, 0.7, self.horizon)
        self.offset = 1.5 * (self.outcome in ("normal", "heavy"))
        self.arm, self.cut = int(rng.integers(2)), rng.normal(0, 0.4)

    def __str__(self):
        traits = ", ".join(name for name, has in self.traits.items() if has)
        return f"{self.subjects} × {self.horizon}, {self.width} covariates, {self.outcome}; {traits}"

    def start(self, count, rng):
        return rng.normal(size=(count, self.width + 1))  # the last is never seen

    def observe(self, states, rng):
        return states[:, :-1] + self.traits["noisy"] * rng.normal(0, 0.8, (len(states), self.width))

    def step(self, t, states, actions, rng):
        x, hidden, a = states[:, :-1], self.traits["hidden"] * states[:, -1], actions - 0.5
        level = x @ self.slope + a * (self.effects[t] + x @ self.modifier) + 0.7 * hidden
        if self.traits["curved"]:
            level = level + 0.8 * np.sin(2 * x[:, 0]) * (1 + a) - 0.3 * x[:, -1] ** 2
        noise = rng.normal(size=len(x))
        reward = {
            "normal": lambda: level + noise,
            "heavy": lambda: level + 0.7 * rng.standard_t(3, len(x)),
            "binary": lambda: 1.0 * (rng.random(len(x)) < expit(level - 0.8)),
            "count": lambda: 1.0 * rng.poisson(np.exp(0.5 * level.clip(-4, 4))),
            "ordinal": lambda: (3 + level + noise).round().clip(1, 5),
        }[self.outcome]()
        last = t == self.horizon - 1
        dead = self.traits["deaths"] & (rng.random(len(x)) < expit(-3 + 0.6 * x[:, 0] - 0.5 * a))
        earned = (reward + self.offset) * (last or not self.traits["final"])
        moved = self.persistence * x + self.gains[t] * a[:, None] * self.push + 0.3 * hidden[:, None]
        moved += rng.normal(0, 0.6, x.shape)
        return np.column_stack([moved, states[:, -1]]), earned, dead | (last and self.traits["final"])

    def target(self, t, seen):
        return 1 * (seen[:, 0] > self.cut) if self.traits["tailored"] else np.full(len(seen), self.arm)

    def chance_of_treatment(self, t, seen):
        curve = self.traits["curved"] * 0.4 * (seen[:, -1] ** 2 - 1)
        return expit(self.traits["confounded"] * (seen @ self.choice + curve)).clip(0.08, 0.92)

    def chance_of_leaving(self, seen):
        return self.traits["dropouts"] * expit(-2.5 - 0.7 * seen[:, 0]) * min(1, 4 / self.horizon)

    def episodes(self, count, rng, policy=None):
        """The columns of `ld.Transitions`, under a policy or the trial's own."""
        states, present, stages = self.start(count, rng), np.ones(count, bool), []
        seen = self.observe(states, rng)
        for t in range(self.horizon):
            actions = policy(t, seen) if policy else 1 * (rng.random(count) < self.chance_of_treatment(t, seen))
            states, rewards, ended = self.step(t, states, actions, rng)
            reached = self.observe(states, rng)
            stages.append((seen, actions, rewards, reached, ended, np.full(count, t), present))
            left = False if policy else rng.random(count) < self.chance_of_leaving(reached)
            seen, present = reached, present & ~(ended | left)
        *parts, present = (np.stack(part, axis=1) for part in zip(*stages, strict=True))
        names = "observations", "actions", "rewards", "next_observations", "terminations", "timesteps"
        return {name: part[present] for name, part in zip(names, parts, strict=True)}

    def data(self, seed):
        return ld.Transitions(**self.episodes(self.subjects, np.random.default_rng([1, seed])))

    def truth(self):
        return self.episodes(300_000, np.random.default_rng(0), self.target)["rewards"].sum() / 300_000
