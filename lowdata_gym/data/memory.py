"""The refusal of data that cannot fit."""

from lowdata_gym.core import LowDataError

_SURELY_FITS = 2**27


def require_memory(what: object, size: int, fix: str = "") -> None:
    """Refuse at once to allocate `size` bytes where the machine does not have them."""
    if size > _SURELY_FITS:
        import psutil

        if size > (free := psutil.virtual_memory().available):
            raise LowDataError(
                f"{what} declares {size / 1e9:,.1f} GB of data, and {free / 1e9:,.1f} GB of memory is free{fix}."
            )
