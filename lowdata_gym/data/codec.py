"""Any plain value as MessagePack bytes and back, exactly. Decoding builds data and never runs code."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgpack
import numpy as np
from gymnasium.spaces import GraphInstance

ARRAY, SCALAR, TUPLE, GRAPH, BIG_INTEGER, SEALED = range(1, 7)
_DEEPEST = 32


def pack(value: Any) -> bytes:
    """The bytes of numbers, text, arrays and containers of them. Anything else is a TypeError."""
    return bytes(packer()(value))


def packer() -> Callable[[Any], bytes]:
    """`pack`, with a buffer of its own that repeated calls reuse."""
    pack: Callable[[Any], bytes] = msgpack.Packer(
        default=_extend, strict_types=True, unicode_errors="surrogatepass", buf_size=1024
    ).pack
    return pack


def unpack(packed: bytes | memoryview) -> Any:
    """The value that `pack` was given."""
    return msgpack.unpackb(packed, ext_hook=_restore, strict_map_key=False, unicode_errors="surrogatepass")


def unpack_many(packed: bytes, count: int) -> Any:
    """The list of `count` values that lie end to end."""
    return unpack(msgpack.Packer().pack_array_header(count) + packed)


def split(packed: bytes) -> Iterator[list[bytes]]:
    """The members, still packed, of each of the lists that lie end to end."""
    reader = msgpack.Unpacker(max_buffer_size=len(packed))
    reader.feed(packed)
    while reader.tell() < len(packed):
        members = []
        for _ in range(reader.read_array_header()):
            start = reader.tell()
            reader.skip()
            members.append(packed[start : reader.tell()])
        yield members


def sealed(value: Any) -> Any:
    """A snapshot that packs as `value` does now, whatever happens to `value` later."""
    return msgpack.ExtType(SEALED, pack(value))


def storable(info: Mapping[Any, Any], left_out: Callable[[str, Any], None], prefix: str = "") -> dict[Any, Any]:
    """`info` without the values that cannot be packed; `left_out` is told the name and value of each."""
    kept = {}
    for key, value in info.items():
        if isinstance(value, Mapping) and prefix.count("/") < _DEEPEST:
            value = storable(value, left_out, f"{prefix}{key}/")
        try:
            pack({key: value})
        except Exception:  # a value's own conversion to an array can raise anything
            left_out(f"{prefix}{key}", value)
        else:
            kept[key] = value
    return kept


def _extend(value: Any) -> Any:
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        return None if value.mask.all() else value.tolist()
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufcmM":
        code = ARRAY if isinstance(value, np.ndarray) else SCALAR
        return msgpack.ExtType(code, msgpack.packb((value.dtype.str, value.shape, np.asarray(value).tobytes())))
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, tuple):
        return msgpack.ExtType(GRAPH if isinstance(value, GraphInstance) else TUPLE, pack(list(value)))
    if type(value) is int:
        return msgpack.ExtType(BIG_INTEGER, hex(value).encode())
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return str.__str__(value)
    kind: Any
    for kind in (int, float, bytes, list):
        if isinstance(value, kind):
            return kind(value)
    if isinstance(value, complex):
        return _extend(np.complex128(value))
    if hasattr(value, "__array__"):
        return _extend(np.asarray(value))
    raise TypeError(f"a {type(value).__name__} cannot be stored")


def _restore(code: int, packed: bytes) -> Any:
    if code == BIG_INTEGER:
        return int(packed, 16)
    content = unpack(packed)
    if code in (ARRAY, SCALAR):
        dtype, shape, raw = content
        array = np.frombuffer(raw, dtype).reshape(shape)  # frombuffer refuses object dtypes
        return array if code == ARRAY else array[()]
    return GraphInstance(*content) if code == GRAPH else tuple(content) if code == TUPLE else content
