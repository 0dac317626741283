"""One file a system: constants, a pure batched step, named policies and a drawing."""

SYSTEMS = {
    "Bandit-v0": "lowdata_gym.systems.bandit:Bandit",
    "SinSystem-v0": "lowdata_gym.systems.sin_system:SinSystem",
    "PuddleWorld-v0": "lowdata_gym.systems.puddle_world:PuddleWorld",
    "AdditiveToy-v0": "lowdata_gym.systems.additive_toy:AdditiveToy",
    "HIVTreatment-v0": "lowdata_gym.systems.hiv_treatment:HIVTreatment",
    "SuttonPuddle-v0": "lowdata_gym.systems.sutton_puddle:SuttonPuddle",
    "WetChicken-v0": "lowdata_gym.systems.wet_chicken:WetChicken",
    "Sepsis-v0": "lowdata_gym.systems.sepsis:Sepsis",
    "TumourGrowth-v0": "lowdata_gym.systems.tumour_growth:TumourGrowth",
    "CarOnHill-v0": "lowdata_gym.systems.car_on_hill:CarOnHill",
    "Graph-v0": "lowdata_gym.systems.graph:Graph",
    "TwoStageTrial-v0": "lowdata_gym.systems.two_stage_trial:TwoStageTrial",
    "MobileHealth-v0": "lowdata_gym.systems.mobile_health:MobileHealth",
}
"""Each is registered as LowData/<name>, and imported when it is first made."""
