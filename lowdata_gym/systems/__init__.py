"""One file a system: constants, a pure batched step, reference values and a drawing."""

SYSTEMS = {
    "Bandit-v0": "lowdata_gym.systems.bandit:Bandit",
    "SinSystem-v0": "lowdata_gym.systems.sin_system:SinSystem",
    "PuddleWorld-v0": "lowdata_gym.systems.puddle_world:PuddleWorld",
    "AdditiveToy-v0": "lowdata_gym.systems.additive_toy:AdditiveToy",
    "HIVTreatment-v0": "lowdata_gym.systems.hiv_treatment:HIVTreatment",
    "SuttonPuddle-v0": "lowdata_gym.systems.sutton_puddle:SuttonPuddle",
}
"""Each is registered as LowData/<name>, and imported when it is first made."""
