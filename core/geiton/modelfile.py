"""The model file: named arrays and JSON, with a format number and a checksum. Never pickle.

    magic (8 bytes) | format (4) | unpacked size (8) | SHA-256 (32) | zlib stream

The checksum covers the format, the size and the stream. The stream holds the length of a JSON
table of contents (8 bytes), that table, and then each part's bytes. Numbers are little-endian.
"""

import hashlib
import math
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np
from more_itertools import sliced
from msgspec import Meta, Struct
from numpy.typing import NDArray

from geiton.errors import GeitonError, InvalidInputError, LimitError, NotFoundError, hinted
from geiton.kernels import aligned_bytes
from geiton.limits import MAX_UNPACKED_MODEL_BYTES

FORMAT = 3
MAGIC = b"\x89GEITON\n"
_HEADER = struct.Struct("<8sIQ")
_LENGTH = struct.Struct("<Q")
_STREAM_START = _HEADER.size + hashlib.sha256().digest_size
_LEVEL = 3
_CHUNK_BYTES = 1 << 16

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
    ) -> NDArray[Scalar]:
        """Take a finite array. None in `shape` allows any length; `within` is [low, high)."""
        self.require(part in self, f"{part} is missing")
        array = self.arrays[part]
        fits = array.ndim == len(shape) and all(
            wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
        )
        self.require(fits and array.dtype == kind, f"{part} has the wrong type or shape")
        self.require(_is_finite(array), f"{part} holds values that are not numbers")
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
    pieces = [(_LENGTH.pack(len(table)) + table, _LEVEL)]
    # Weights hardly shrink, and unpacking them would be a good part of the time to load a model.
    pieces += [
        (a.tobytes(), 0 if a.dtype.kind == "f" or a.ndim > 1 else _LEVEL) for a in arrays.values()
    ]
    size = sum(len(piece) for piece, _ in pieces)
    if size > MAX_UNPACKED_MODEL_BYTES:  # It could be stored, but never loaded.
        way_out = "Train on fewer words."
        raise LimitError("The model's size in bytes", size, MAX_UNPACKED_MODEL_BYTES, way_out)
    header, stream = _HEADER.pack(MAGIC, FORMAT, size), _deflate(pieces)
    return header + _checksum(header, stream) + stream


def _deflate(pieces: list[tuple[bytes, int]]) -> bytes:
    """Make one zlib stream (RFC 1950) of pieces that each have their own level of compression."""
    blocks, checksum = [b"\x78\x01"], zlib.adler32(b"")
    for piece, level in pieces:
        deflater = zlib.compressobj(level, wbits=-zlib.MAX_WBITS)
        blocks += [deflater.compress(piece), deflater.flush(zlib.Z_SYNC_FLUSH)]
        checksum = zlib.adler32(piece, checksum)
    last = zlib.compressobj(wbits=-zlib.MAX_WBITS).flush()
    return b"".join([*blocks, last, checksum.to_bytes(4, "big")])


def unpack(data: bytes, name: str) -> Parts:
    """Check a file and give its parts as they are stored. `geiton.migrations` updates old ones."""
    format_of(data, name)
    return parts_of(data, name)


def parts_of(data: bytes, name: str) -> Parts:
    """Give the parts of a file that `format_of` has checked."""
    body, arrays = _Body(data, name), {}
    try:
        length = _LENGTH.unpack(body.read(_LENGTH.size).tobytes())[0]
        table = msgspec.json.decode(body.read(length).data, type=dict[str, _Entry])
        for part, entry in table.items():
            size = math.prod(entry.shape) * np.dtype(entry.kind).itemsize
            arrays[part] = body.read(size).view(entry.kind).reshape(entry.shape)
    except (msgspec.DecodeError, ValueError) as error:
        body.finish()
        raise DamagedModelError(name, "its table of contents is wrong") from error
    body.finish()
    return Parts(arrays, name, is_shared=False)


def format_of(data: bytes, name: str) -> int:
    """Check that a file is a whole model file of any format, and give that format's number."""
    if not data.startswith(MAGIC):
        raise InvalidInputError(
            hinted(f"Cannot use {name}: it is not a Geiton model.", "`geiton train` makes one.")
        )
    header, checksum = data[: _HEADER.size], data[_HEADER.size : _STREAM_START]
    if checksum != _checksum(header, memoryview(data)[_STREAM_START:]):
        raise DamagedModelError(name, "its checksum is wrong")
    return int(_HEADER.unpack(header)[1])


def as_array(value: object) -> NDArray[Any]:
    if isinstance(value, np.ndarray):
        return value.astype(value.dtype.newbyteorder("<"), copy=False)
    data = value if isinstance(value, bytes) else msgspec.json.encode(value, order="deterministic")
    return np.frombuffer(data, np.uint8)


def _checksum(header: bytes, stream: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(header)
    digest.update(stream)
    return digest.digest()


class _Body:
    """Unpacks a file a little at a time, so that each part is written once, where it will stay."""

    def __init__(self, data: bytes, name: str) -> None:
        self._left, self._name = int(_HEADER.unpack_from(data)[2]), name
        if self._left > MAX_UNPACKED_MODEL_BYTES:
            what, way_out = f"The unpacked size of {name}", "Train a smaller one."
            raise LimitError(what, self._left, MAX_UNPACKED_MODEL_BYTES, way_out)
        self._chunks = sliced(memoryview(data)[_STREAM_START:], _CHUNK_BYTES)
        self._inflater = zlib.decompressobj()

    def read(self, size: int) -> NDArray[np.uint8]:
        if size > self._left:
            raise ValueError("The file is too short for that.")
        found, done = aligned_bytes(size), 0
        while done < size:
            piece = self._next(min(size - done, _CHUNK_BYTES))
            self._require(bool(piece))
            found[done : (done := done + len(piece))] = np.frombuffer(piece, np.uint8)
        self._left -= size
        return found

    def finish(self) -> None:
        while self._left:
            self.read(min(self._left, _CHUNK_BYTES))
        self._require(not self._next(1) and self._inflater.eof)

    def _next(self, most: int) -> bytes:
        """Give at least a byte, unless there is no more."""
        while not self._inflater.eof:
            chunk = self._inflater.unconsumed_tail or next(self._chunks, b"")
            try:
                if (piece := self._inflater.decompress(chunk, most)) or not chunk:
                    return piece
            except zlib.error as error:
                raise DamagedModelError(self._name, "it does not unpack") from error
        return b""

    def _require(self, condition: bool) -> None:
        if not condition:
            raise DamagedModelError(self._name, "its size is not the one that it states")


def digest(*values: object) -> str:
    """Give a content hash of plain data, by which work on the same inputs is recognised."""
    encoded = msgspec.msgpack.encode(values, order="deterministic")
    return hashlib.blake2b(encoded, digest_size=16).hexdigest()
