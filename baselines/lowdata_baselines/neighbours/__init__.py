"""The distance between state-action pairs, and the searches on it that every algorithm shares.

The compiled modules are imported on first use, as numba takes longer to load than a small trial does to evaluate.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
