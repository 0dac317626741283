from . import _envelope as _envelope
from . import _kd as _kd
from . import _nearest as _nearest
