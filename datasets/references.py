"""Compute the reference values in `references.toml`: `python datasets/references.py [DOMAIN ...]`.

Finite systems are solved exactly. Elsewhere a value is the mean of many episodes, rounded to its standard error. The
best known return is the expert's without its noise, or on a deterministic system a beam search's if that is more.
"""

import itertools
import math
import sys

import gymnasium as gym
import numpy as np

import lowdata_gym as ld
from experts import SEARCHES
from lowdata_gym.data import episodes
from lowdata_gym.data.catalogue import entries
from lowdata_gym.data.domains import FOLDER, domains, read_listed, references
from lowdata_gym.systems.tabular import Tabular

SEED = 2**32  # apart from any that data is likely to be drawn with
STEPS = 30_000_000
HIV_STEPS = 4_000_000
FOREIGN_EPISODES, FOREIGN_WIDTH = 2000, 50
BEAMS = {"car-on-hill": 2**18, "hiv-treatment": 4000}  # the car's holds every plan, until the first wins
SHORT_HIV = 20  # the horizon of the benchmark's task


def figure(value, error=0.0):
    """To eight digits or six decimals; or to the first digit of the error."""
    decimals = min(6, 7 - math.floor(math.log10(abs(value) or 1)))
    if error > 10.0**-decimals:
        decimals = -math.floor(math.log10(error))
    return {"value": round(float(value), decimals), "error": round(float(error), decimals)}


def mean_of(returns):
    return figure(np.mean(returns), np.std(returns) / math.sqrt(len(returns)))


def value(env, policy, rounds=1):
    if isinstance(getattr(env.unwrapped, "system", None), Tabular):
        return figure(ld.exact_value(env, policy))
    if env.spec.namespace != "LowData":
        return foreign_value(env, policy)
    if ld.Problem.of(env).deterministic and not ld.Actor.of(policy, ld.Problem.of(env)).stochastic:
        return figure(ld.monte_carlo(env, policy, 1).value)
    steps = HIV_STEPS if "HIV" in env.spec.id else STEPS
    episodes = min(steps // ld.Problem.of(env).horizon, 2_000_000)
    return mean_of(np.concatenate([ld.monte_carlo(env, policy, episodes, SEED + i).returns for i in range(rounds)]))


def foreign_value(env, policy):
    blocks = episodes.blocks(gym.make_vec(env.spec.id, FOREIGN_WIDTH, "sync"), ld.Problem.of(env), [policy], SEED)
    some = itertools.islice(blocks, FOREIGN_EPISODES // FOREIGN_WIDTH)
    return mean_of(np.concatenate([np.add.reduceat(b["rewards"], np.flatnonzero(b["timesteps"] == 0)) for b in some]))


def beam_search(env, width):
    """The best return among plans that are extended by every action, and cut to the `width` that have earned most."""
    system, problem = env.unwrapped.system, ld.Problem.of(env)
    states, earned, best = problem.starts, np.zeros(1), -np.inf
    for t in range(problem.horizon):
        plan, action = np.indices((len(states), problem.action_space.n)).reshape(2, -1)
        states, rewards, ended = system.step(states[plan], action, None)
        earned, ended = earned[plan] + problem.discount**t * rewards, np.broadcast_to(ended, len(states))
        best = max(best, earned[ended].max(initial=-np.inf))
        kept = np.flatnonzero(~ended)[np.argsort(-earned[~ended], kind="stable")]
        kept = kept[np.sort(np.unique(states[kept].round(9), axis=0, return_index=True)[1])][:width]
        states, earned = states[kept], earned[kept]
    return max(best, earned.max())


def best_on_what_is_seen(env):
    """Policy iteration on a finite system, in which states that look alike share the action that is best on average."""
    system, problem = env.unwrapped.system, ld.Problem.of(env)
    table, shape = system.table, problem.observation_space.nvec
    seen = np.ravel_multi_index(system.observe(system.states).T, shape)
    chances, best = np.full((shape.prod(), table.actions), 1 / table.actions), -np.inf
    for _ in range(200):
        policy = ld.table_policy(chances)
        best = max(best, ld.exact_value(env, policy), ld.exact_value(env, ld.table_policy(chances.argmax(axis=1))))
        occupancies = list(system.occupancies(ld.Actor.of(policy, problem), problem.horizon))
        values, gains = np.zeros(len(seen)), np.zeros(chances.shape)
        for occupancy in reversed(occupancies):
            q = table.q(values, problem.discount)
            np.add.at(gains, seen, occupancy.sum(axis=1, keepdims=True) * q)
            values = (chances[seen] * q).sum(axis=1)
        chances = 0.9 * chances + 0.1 * np.eye(table.actions)[gains.argmax(axis=1)]
    return best


def best(domain):
    env = domain.make()
    if domain.logged_in:
        return figure(best_on_what_is_seen(env))
    if isinstance(getattr(env.unwrapped, "system", None), Tabular):
        return value(env, ld.optimal_policy(env))
    if domain.name == "sin-system":  # the optimum changes with the steps left, and the expert does not
        values = SEARCHES[domain.name]()["values"]
        return {
            "value": round(float(np.interp(env.unwrapped.state[0], np.linspace(-1, 1, len(values)), values)), 4),
            "error": 0.0,
        }
    found = value(env, domain.policies["expert"].usual, rounds=10)  # it sets the scale of every score
    if domain.problem.deterministic:
        return figure(max(found["value"], beam_search(env, BEAMS.get(domain.name, 20_000))))
    return found


def figures(domain):
    found = {domain.name: {name: value(domain.make(), policy) for name, policy in domain.policies.items()}}
    found[domain.name]["best"] = best(domain)
    if domain.name == "hiv-treatment":
        short = domain.make(horizon=SHORT_HIV)
        found[f"hiv-treatment, {SHORT_HIV} steps"] = {"best": figure(beam_search(short, BEAMS[domain.name]))}
    for entry in entries().values():
        if entry.system == domain.name and entry.design == "episodes" and entry.code:
            found[entry.name] = {"behaviour": value(domain.make(), entry.policy())}
    return found


def as_toml(found, script="references.py"):
    lines = [f"# Written by datasets/{script}: expected returns, each with its standard error."]
    for name, values in sorted(found.items()):
        lines += ["", f'["{name}"]']
        for key, each in values.items():
            quoted = f'"{key}"' if " " in key else key
            lines.append(f"{quoted} = {{ value = {each['value']!r}, error = {each['error']!r} }}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for name in sys.argv[1:] or domains():
        found = figures(ld.domain(name))
        print(found, flush=True)
        read_listed.cache_clear()
        (FOLDER / "references.toml").write_text(as_toml(references() | found), "utf-8")
