"""The byte format of saved state, described in docs/state-format.md."""

import json
import struct
import zlib
from collections.abc import Callable
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

MAGIC = b"\x89SMETRIC"
VERSION = 2
_PREFIX = struct.Struct("<8sIQQ")  # magic, version, header length, arrays length
_CHECKSUM = struct.Struct("<I")
_DTYPES = ("<f8", "<i8", "<u4")


def encode(document: Any) -> bytes:
    """Bytes for a tree of JSON values, flat arrays, and objects that have `fields()`."""
    return b"".join(pieces(document))


def pieces(document: Any) -> list[bytes | memoryview]:
    """What `encode` joins. They share the arrays' memory, so writing them needs no copy."""
    arrays: list[NDArray[Any]] = []

    def describe(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value.fields()
        arrays.append(np.ascontiguousarray(value, value.dtype.newbyteorder("<")))
        return {"array": [arrays[-1].dtype.str, len(value)]}

    text = json.dumps(
        document, default=describe, separators=(",", ":"), sort_keys=True, ensure_ascii=False
    )
    header = text.encode("utf-8", "surrogatepass")
    prefix = _PREFIX.pack(MAGIC, VERSION, len(header), sum(array.nbytes for array in arrays))
    body: list[bytes | memoryview] = [prefix, header, *(array.data for array in arrays)]
    checksum = 0
    for piece in body:
        checksum = zlib.crc32(piece, checksum)
    return [*body, _CHECKSUM.pack(checksum)]


def decode(data: bytes) -> Any:
    """The tree that `encode` wrote, with each object as a dict of its fields."""
    header, payload = _unwrap(memoryview(data).cast("B"))

    def array_at(offset: int, dtype: str, length: int) -> NDArray[Any]:
        return np.frombuffer(payload, dtype, length, offset).copy()

    return _document(header, len(payload), array_at)


def read(file: IO[bytes]) -> tuple[int, Any]:
    """The version and the tree of a file. Unlike `decode`, it never holds the arrays twice."""
    data = file.read(len(MAGIC))
    if data == MAGIC:  # a log passed by mistake may be huge
        if not file.seekable():
            data += file.read()
            document = decode(data)
            return version_of(data), document
        file.seek(0)
        data = file.read()
    header, payload = _unwrap(memoryview(data))
    version, text, size = version_of(data), bytes(header), len(payload)
    del data, header, payload

    def array_at(offset: int, dtype: str, length: int) -> NDArray[Any]:
        file.seek(_PREFIX.size + len(text) + offset)
        return np.fromfile(file, dtype, length)

    return version, _document(text, size, array_at)


def _document(
    header: bytes | memoryview, size: int, array_at: Callable[[int, str, int], NDArray[Any]]
) -> Any:
    offset = 0

    def restore(fields: dict[str, Any]) -> Any:
        nonlocal offset
        if fields.keys() != {"array"}:
            return fields
        dtype, length = fields["array"]
        require(type(dtype) is str and dtype in _DTYPES, "an array has an unknown type")
        require(read_count(length) * np.dtype(dtype).itemsize <= size - offset, "an array is cut")
        array = array_at(offset, dtype, length)
        offset += array.nbytes
        return array.astype(array.dtype.newbyteorder("="), copy=False)

    try:
        document = json.loads(str(header, "utf-8", "surrogatepass"), object_hook=restore)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"the saved state is damaged: {error}") from error
    if offset != size:
        raise ValueError("the saved state is damaged: some of its bytes belong to no array")
    return document


def version_of(data: bytes) -> int:
    """Of bytes that `decode` has taken."""
    return int(_PREFIX.unpack_from(data)[1])


def _unwrap(data: memoryview) -> tuple[memoryview, memoryview]:
    if not data or not MAGIC.startswith(bytes(data[: len(MAGIC)])):
        raise ValueError("this is not a streammetrics state" + ("" if data else ": it is empty"))
    if len(data) < _PREFIX.size:
        raise ValueError(f"the saved state is truncated: it has only {len(data)} bytes")
    _, version, header_length, arrays_length = _PREFIX.unpack_from(data)
    if version > VERSION:
        raise ValueError(
            f"the saved state has format version {version}, newer than this release reads "
            f"({VERSION}); upgrade streammetrics"
        )
    arrays_start = _PREFIX.size + header_length
    end = arrays_start + arrays_length
    if len(data) != end + _CHECKSUM.size:
        problem = "truncated" if len(data) < end + _CHECKSUM.size else "damaged"
        raise ValueError(
            f"the saved state is {problem}: it has {len(data):,} bytes "
            f"and should have {end + _CHECKSUM.size:,}"
        )
    if version < 1 or _CHECKSUM.unpack_from(data, end)[0] != zlib.crc32(data[:end]):
        raise ValueError("the saved state is damaged: its checksum does not match")
    return data[_PREFIX.size : arrays_start], data[arrays_start:end]


def require(condition: Any, problem: str) -> None:
    """A check on decoded state, which a valid checksum alone does not make trustworthy."""
    if not condition:
        raise ValueError(problem)


def read_array(value: Any, dtype: type, length: int | None = None) -> NDArray[Any]:
    require(isinstance(value, np.ndarray) and value.dtype == dtype, "an array has the wrong type")
    require(length is None or len(value) == length, "an array has the wrong length")
    array: NDArray[Any] = value
    return array


def read_count(value: Any, limit: int = 1 << 1000) -> int:
    require(type(value) is int and 0 <= value <= limit, "a count is invalid")
    return int(value)
