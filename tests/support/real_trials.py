"""The four trials among the real logs, each loaded in one call."""

import lowdata_gym as ld


def real_trials(logs):
    months = [
        {"observations": f"bdi.{a}", "rewards": f"bdi.{b}"} for a, b in (("2m", "3m"), ("3m", "5m"), ("5m", "8m"))
    ]
    stated = {
        "adhd-smart": {
            "stages": [
                {"observations": "o1?", "actions": "a1"},
                {"observations": ["r", "o21", "o22"], "actions": "a2", "rewards": "y"},
            ]
        },
        "respiratory": {"observations": ["centre", "gender", "age", "status"], "rewards": "status"}
        | {"reward_row": "next", "values": {"status": ["poor", "good"]}},
        "nsw": {
            "observations": ["age", "educ", "re74", "re75"],
            "actions": "treat",
            "rewards": "re78",
            "one_step": True,
        },
        "beat-the-blues": {
            "stages": [
                {"observations": ["drug", "length", "bdi.pre"], "actions": "treatment", "rewards": "bdi.2m"},
                *months,
            ]
        },
    }
    return {name: ld.load(logs / f"{name}.csv", **options) for name, options in stated.items()}
