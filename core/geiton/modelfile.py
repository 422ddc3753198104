"""The model file: named arrays and JSON, with a format number and a checksum. Never pickle.

    magic (8 bytes) | format (4) | size of the body (8) | SHA-256 (32) | body

The checksum covers the format, the size and the body. The body holds the length of a JSON table of
contents (8 bytes), that table, and then each part's bytes. Each part starts a multiple of 64 bytes
into the file, so it is used where it lies. Numbers are little-endian.

safetensors has much the same body, but no checksum and no alignment, and its numpy reader copies.
"""

import hashlib
import math
import mmap
import os
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from geiton.errors import GeitonError, InvalidInputError, LimitError, NotFoundError, hinted
from geiton.kernels import LINE_BYTES, aligned_bytes
from geiton.limits import MAX_UNPACKED_MODEL_BYTES

FORMAT = 3
MAGIC = b"\x89GEITON\n"
_HEADER = struct.Struct("<8sIQ")
_LENGTH = struct.Struct("<Q")
_BODY_START = _HEADER.size + hashlib.sha256().digest_size
_LAST_COMPRESSED = 2
"""Up to this format, the body was one zlib stream with no gaps between the parts."""

Data = bytes | NDArray[np.uint8]
"""A file's contents. An array is from `read`, and the parts become views of it."""
Contents = Mapping[str, Any]
"""Parts by name: numpy arrays, bytes, or anything that msgspec writes as JSON."""

Value = TypeVar("Value")
Scalar = TypeVar("Scalar", bound=np.generic)
_Kind = Literal["|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f2", "<f4", "<f8"]


class _Entry(Struct, frozen=True, forbid_unknown_fields=True):
    kind: _Kind
    shape: Annotated[tuple[Annotated[int, Meta(ge=0, lt=2**40)], ...], Meta(max_length=4)]


class DamagedModelError(InvalidInputError):
    def __init__(self, name: str, cause: str) -> None:
        super().__init__(
            f"Cannot use {name}: it is damaged ({cause}). Copy it again, or train a new model."
        )


class Parts:
    """The contents of a model file. Each is checked as it is taken out."""

    def __init__(
        self, arrays: Mapping[str, NDArray[Any]], name: str, *, is_shared: bool = True
    ) -> None:
        """Arrays that are shared, say with another model, are copied as they are taken."""
        self.arrays, self.name, self._is_shared = arrays, name, is_shared

    def __contains__(self, part: str) -> bool:
        return part in self.arrays

    def require(self, condition: object, cause: str) -> None:
        if not condition:
            raise DamagedModelError(self.name, cause)

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Report a value that fails one of the usual checks as damage to the file."""
        try:
            yield
        except DamagedModelError:
            raise
        except GeitonError as error:
            raise DamagedModelError(self.name, str(error).rstrip(".")) from error

    def array(
        self,
        part: str,
        kind: type[Scalar],
        shape: tuple[int | None, ...],
        *,
        within: tuple[float, float] | None = None,
        finite: bool = True,
    ) -> NDArray[Scalar]:
        """Take an array. None in `shape` allows any length; `within` is [low, high).

        Without `finite`, a large array is spared the search for NaN and infinity.
        """
        self.require(part in self, f"{part} is missing")
        array = self.arrays[part]
        fits = array.ndim == len(shape) and all(
            wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
        )
        self.require(fits and array.dtype == kind, f"{part} has the wrong type or shape")
        self.require(not finite or _is_finite(array), f"{part} holds values that are not numbers")
        if within and array.size:
            inside = within[0] <= array.min().item() and array.max().item() < within[1]
            self.require(inside, f"{part} holds values out of range")
        # Aligned and writable, as compiled code expects.
        return array.copy() if self._is_shared else array

    def bytes(self, part: str) -> bytes:
        return self.array(part, np.uint8, (None,)).tobytes()

    def json(self, part: str, kind: type[Value]) -> Value:
        try:
            with self.checking():
                return msgspec.json.decode(self.array(part, np.uint8, (None,)).data, type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise DamagedModelError(self.name, f"{part}: {error}") from error

    def under(self, prefix: str) -> "Parts":
        """Take the parts that `nest` put under a prefix."""
        start = f"{prefix}/"
        inner = {k.removeprefix(start): v for k, v in self.arrays.items() if k.startswith(start)}
        return Parts(inner, self.name, is_shared=self._is_shared)


def _is_finite(array: NDArray[Any]) -> bool:
    if array.dtype == np.float16:
        return math.isfinite(largest_magnitude(array))
    return array.dtype.kind != "f" or bool(np.isfinite(array).all())


def largest_magnitude(halves: NDArray[np.float16]) -> float:
    """Compare by the bits, since numpy is slow at float16. Any NaN is the largest."""
    positive, negative = (int(halves.view(kind).max(initial=0)) for kind in (np.int16, np.uint16))
    return float(np.uint16(max(positive, negative & 0x7FFF)).view(np.float16))


def nest(prefix: str, contents: Contents) -> Contents:
    return {f"{prefix}/{part}": value for part, value in contents.items()}


def is_model_file(path: Path) -> bool:
    """Tell a base that is a model from one that is a corpus."""
    try:
        with path.open("rb") as file:
            return file.read(len(MAGIC)) == MAGIC
    except FileNotFoundError as error:
        raise NotFoundError(
            f"There is no base {path}. Name a model file, a labelled file or a downloaded model."
        ) from error
    except OSError as error:
        raise InvalidInputError(f"Cannot read the base {path}: {error.strerror}.") from error


def pack(contents: Contents) -> bytes:
    arrays = {part: as_array(contents[part]) for part in sorted(contents)}
    table = msgspec.json.encode(
        {part: {"kind": array.dtype.str, "shape": array.shape} for part, array in arrays.items()}
    )
    pieces: list[Any] = [_LENGTH.pack(len(table)), table]
    size = _LENGTH.size + len(table)
    for array in arrays.values():
        gap = -(_BODY_START + size) % LINE_BYTES
        pieces += [bytes(gap), array.ravel()]
        size += gap + array.nbytes
    if size > MAX_UNPACKED_MODEL_BYTES:  # It could be stored, but never loaded.
        way_out = "Train on fewer words."
        raise LimitError("The model's size in bytes", size, MAX_UNPACKED_MODEL_BYTES, way_out)
    header = _HEADER.pack(MAGIC, FORMAT, size)
    return b"".join([header, _checksum(header, *pieces), *pieces])


def read(path: Path, *, mapped: bool = False) -> Data:
    """Give a file's contents. Processes that have it `mapped` share one copy.

    Map only a file that nobody writes in place: `cp` over it would crash the process.
    """
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > _BODY_START + MAX_UNPACKED_MODEL_BYTES:
                way_out = "Check that it is a model file."
                raise LimitError(f"The size of {path}", size, MAX_UNPACKED_MODEL_BYTES, way_out)
            if not size:  # A pipe.
                return file.read(_BODY_START + MAX_UNPACKED_MODEL_BYTES)
            if mapped:
                return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)
            room = aligned_bytes(size)
            return room[: file.readinto(room.data)]
    except FileNotFoundError as error:
        raise NotFoundError(
            hinted(f"There is no model file {path}.", "`geiton train` makes one.")
        ) from error
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from error


def unpack(data: Data, name: str) -> Parts:
    """Check a file and give its parts as they are stored. `geiton.migrations` updates old ones."""
    format_of(data, name)
    return parts_of(data, name)


def parts_of(data: Data, name: str) -> Parts:
    """Give the parts of a file that `format_of` has checked."""
    _, number, size = _HEADER.unpack(bytes(data[: _HEADER.size]))
    if size > MAX_UNPACKED_MODEL_BYTES:
        what, way_out = f"The unpacked size of {name}", "Train a smaller one."
        raise LimitError(what, size, MAX_UNPACKED_MODEL_BYTES, way_out)
    is_compressed = number <= _LAST_COMPRESSED
    body = _inflated(data, size, name) if is_compressed else _aligned(data)[_BODY_START:]
    if len(body) != size:
        raise DamagedModelError(name, "its size is not the one that it states")
    arrays = {}
    try:
        end = _LENGTH.size + _LENGTH.unpack_from(body.data)[0]
        table = msgspec.json.decode(body[_LENGTH.size : end].data, type=dict[str, _Entry])
        for part, entry in table.items():
            start = end if is_compressed else end + -(_BODY_START + end) % LINE_BYTES
            end = start + math.prod(entry.shape) * np.dtype(entry.kind).itemsize
            arrays[part] = body[start:end].view(entry.kind).reshape(entry.shape)
    except (msgspec.DecodeError, struct.error, ValueError) as error:
        raise DamagedModelError(name, "its table of contents is wrong") from error
    return Parts(arrays, name, is_shared=is_compressed)


def _aligned(data: Data) -> NDArray[np.uint8]:
    if isinstance(data, np.ndarray):
        return data
    room = aligned_bytes(len(data))
    room[:] = np.frombuffer(data, np.uint8)
    return room


def _inflated(data: Data, size: int, name: str) -> NDArray[np.uint8]:
    try:
        body = zlib.decompressobj().decompress(
            np.frombuffer(data, np.uint8)[_BODY_START:].data, size + 1
        )
    except zlib.error as error:
        raise DamagedModelError(name, "it does not unpack") from error
    return np.frombuffer(body, np.uint8)


def format_of(data: Data, name: str) -> int:
    """Check that a file is a whole model file of any format, and give that format's number."""
    header = bytes(data[: _HEADER.size])
    if not header.startswith(MAGIC):
        raise InvalidInputError(
            hinted(f"Cannot use {name}: it is not a Geiton model.", "`geiton train` makes one.")
        )
    if checksum_of(data) != _checksum(header, np.frombuffer(data, np.uint8)[_BODY_START:]).hex():
        raise DamagedModelError(name, "its checksum is wrong")
    return int(_HEADER.unpack(header)[1])


def checksum_of(data: Data) -> str:
    """Give the checksum that a file states."""
    return bytes(data[_HEADER.size : _BODY_START]).hex()


def as_array(value: object) -> NDArray[Any]:
    if isinstance(value, np.ndarray):
        return value.astype(value.dtype.newbyteorder("<"), copy=False)
    data = value if isinstance(value, bytes) else msgspec.json.encode(value, order="deterministic")
    return np.frombuffer(data, np.uint8)


def _checksum(*pieces: Any) -> bytes:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.digest()


def digest(*values: object) -> str:
    """Give a content hash of plain data, by which work on the same inputs is recognised."""
    encoded = msgspec.msgpack.encode(values, order="deterministic")
    return hashlib.blake2b(encoded, digest_size=16).hexdigest()
