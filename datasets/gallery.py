"""Draw the gallery's pictures, and copy the reference values into its table: `python datasets/gallery.py`."""

import re
from pathlib import Path

import gymnasium as gym
import numpy as np
from PIL import Image

import lowdata_gym as ld
from lowdata_gym.data.domains import domains, references

PAGE = Path(__file__).parents[1] / "docs" / "gallery.md"
TABLE = re.compile(r"^\| Domain \|.*?\n\n", re.MULTILINE | re.DOTALL)
SEEDS = {"sepsis": 11, "graph": 1, "two-stage-trial": 1, "mobile-health": 2}  # episodes with something to see
MOST_STEPS = {"wet-chicken": 60, "bandit": 90}


def shown(figure):
    value, error = (np.format_float_positional(figure[key], trim="-") for key in ("value", "error"))
    if abs(figure["value"]) >= 1e6:
        return f"{figure['value']:.3g}".replace("e+0", "e").replace("e+", "e")
    return f"{value} ± {error}" if figure["error"] else value


def table():
    lines = ["| Domain | Horizon | γ | Random | Medium | Expert | Best known |", "|---" * 7 + "|"]
    for name, domain in domains().items():
        values = " | ".join(map(shown, references()[name].values()))
        lines.append(f"| `{name}` | {domain.problem.horizon} | {domain.problem.discount:g} | {values} |")
    return "\n".join(lines) + "\n\n"


def draw(name, env, policy):
    state, _ = env.reset(seed=SEEDS.get(name, 0))
    actor = ld.Actor.of(policy, ld.Problem.of(env), np.random.default_rng(1))
    for t in range(MOST_STEPS.get(name, ld.Problem.of(env).horizon)):
        state, _, terminated, _, _ = env.step(actor.act(t, state))
        if terminated:
            break
    Image.fromarray(env.render()).save(PAGE.with_suffix("") / f"{name}.png", optimize=True)


if __name__ == "__main__":
    PAGE.write_text(TABLE.sub(table(), PAGE.read_text("utf-8")), "utf-8")
    draw("bandit", gym.make("LowData/Bandit-v0", render_mode="rgb_array"), None)
    for name, domain in domains().items():
        if domain.env_id.startswith("LowData/") and not domain.logged_in:
            draw(name, domain.make(render_mode="rgb_array"), domain.policies["expert"])
