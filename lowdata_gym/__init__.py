"""Reinforcement learning when data is rare or costly. Importing it registers the LowData/* environments.

The public names are listed in `__init__.pyi`, and each is imported on first use.
"""

import lazy_loader

from lowdata_gym.envs.registration import register_systems

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_systems()
