"""Large saved arrays that are read a block of words at a time, each block with its own checksum.

Versioned netCDF files of plain arrays, written so that a failure loses nothing.
"""

import io
import json
import math
import os
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from pmemb.errors import FileAccessError, InputError, MissingFileError

BLOCK = 256  # words


def checksums(values: np.ndarray) -> list[int]:
    """Of each block of an array (any, words, ...)."""
    return [_block_checksum(values[:, at : at + BLOCK]) for at in range(0, values.shape[1], BLOCK)]


class Blockwise:
    """Stands for an array (any, words, ...) in an open file, and reads the blocks that are indexed.

    `reading` gives the context that turns a failure into an error for the user.
    """

    def __init__(
        self,
        dataset: Any,
        dtype: str,
        checksums: list[int],
        reading: Callable[[], AbstractContextManager],
    ) -> None:
        self._dataset, self._checksums, self._reading = dataset, checksums, reading
        # Memory is taken only where it is written, so each word's entries lie together.
        first, n_words, *rest = dataset.shape
        self._values = np.empty((n_words, first, *rest), dtype).swapaxes(0, 1)
        self._is_read = np.zeros(len(checksums), bool)

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, index: tuple[Any, Any]) -> np.ndarray:
        blocks = np.unique(np.arange(self._values.shape[1])[index[1]] // BLOCK)
        for block in blocks[~self._is_read[blocks]]:
            words = slice(block * BLOCK, (block + 1) * BLOCK)
            with self._reading():
                values = self._dataset[:, words]
                if _block_checksum(values) != self._checksums[block]:
                    raise ValueError("The checksum differs.")
            self._values[:, words], self._is_read[block] = values.view(self._values.dtype), True
        return self._values[index]

    def __reduce__(self) -> Any:
        """The file stays behind; a worker gets the whole array."""
        return np.asarray, (self[:, :],)


def _block_checksum(values: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(values))


FORMAT_VERSION = 6

type PathLike = str | os.PathLike[str]
type Record = dict[str, Any]
"""Nested dictionaries whose leaves are numeric arrays or anything JSON can hold."""

# netCDF has neither type, so their bits are stored as integers.
STORED_AS = {"bool": np.int8, "float16": np.uint16}


class Labelled(NamedTuple):
    """An array whose dims have names, and perhaps labels, for other programs that open the file.

    `read` returns only its values.
    """

    values: np.ndarray
    dims: tuple[str, ...]
    coords: dict[str, list[str]]


class ByWord(NamedTuple):
    """A large array (any, words, ...), of which a query needs only a few words."""

    values: np.ndarray


class Attributes(dict[str, Any]):
    """A record whose numbers and strings other programs also find as its group's attributes."""


def require_writable(path: PathLike) -> None:
    """Refuse a path that a later save would fail on."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise FileAccessError(f"Cannot write {path}: it is a folder. Name a file inside it.")
    if target.exists() and not target.is_file():
        raise FileAccessError(
            f"Cannot write {path}: it is a device, pipe or socket, not a regular file. "
            "Name an ordinary file."
        )
    if not target.parent.is_dir():
        raise FileAccessError(f"Cannot write {path}: create the folder {target.parent} first.")
    try:
        draft = _draft_of(target)
        draft.touch()
        draft.unlink()
    except OSError as error:
        raise _unwritable(path, error) from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a draft path, which takes the place of `path` only once it is complete on disk."""
    require_writable(path)
    target = Path(path).expanduser().resolve()
    draft = _draft_of(target)
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        draft.unlink(missing_ok=True)


def write(path: PathLike, record: Record) -> None:
    """Save a record: dictionaries as groups, arrays as variables, the rest as JSON."""
    import h5netcdf  # which reading does not need

    require_writable(path)
    # In memory first: after a failed write, HDF5 crashes the process when it closes the file.
    content = io.BytesIO()
    with h5netcdf.File(content, "w", libver=("v110", "v110")) as file:
        file.attrs["pmemb_format"] = FORMAT_VERSION
        file.attrs["crc32"] = _write_group(file, record, "")
    with replacing(path) as draft:
        draft.write_bytes(content.getvalue())


def read(path: PathLike) -> Record:
    """Open what `write` saved, in this or any earlier release."""
    return read_with_version(path)[0]


def read_with_version(path: PathLike, lazy: bool = False) -> tuple[Record, int]:
    """`read`, and the format that the file was saved in.

    If `lazy`, what was saved `ByWord` is read when it is indexed, and keeps the file open.
    """
    source = Path(path).expanduser()
    try:
        if not source.is_file():
            raise MissingFileError(f"There is no file {path}. Check the path.")
        source.open("rb").close()
    except PermissionError as error:
        raise FileAccessError(
            f"Cannot read {path}: permission denied. Ask its owner for read access."
        ) from error
    with _reading(path), ExitStack() as closing:
        # A save replaces a file whole, so reading needs no lock, and many clusters have none.
        # HDF5 refuses a file that xarray has open with locks, unless the driver differs too.
        file = closing.enter_context(h5py.File(source, "r", driver="stdio", locking=False))
        version = int(np.squeeze(file.attrs["pmemb_format"]))
        if version == 1:
            return _read_format_1(file), version
        if 1 < version <= FORMAT_VERSION:
            record, checksum = _read_group(file, path, lazy)
            if checksum != file.attrs["crc32"]:
                raise ValueError("The checksum differs.")
            if lazy:
                closing.pop_all()
            return record, version
    raise InputError(
        f"{path} has format version {version}, and this pmemb reads up to {FORMAT_VERSION}. "
        "Upgrade pmemb."
    )


@contextmanager
def _reading(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, ValueError, RuntimeError, TypeError, MemoryError) as error:
        raise InputError(
            f"{path} is not a whole pmemb fit: it is cut short, damaged, still being written or "
            "another kind of file. Copy it again, or give a file that Fit.save or "
            "'pmemb fit' wrote."
        ) from error


def read_checkpoint(path: PathLike, kind: str, name: str) -> Record | None:
    """The record of this `kind` that a run left here, if any. `name` is for the refusal."""
    require_writable(path)
    if not Path(path).expanduser().exists():
        return None
    refusal = InputError(
        f"{path} is not a {name} checkpoint that this pmemb can read: it is damaged, newer or "
        "another kind of file. Name another checkpoint; this file is unchanged."
    )
    try:
        record = read(path)
    except InputError as error:
        raise refusal from error
    if record.get("kind") != kind:
        raise refusal
    return record


def _write_group(group: Any, record: Record, prefix: str) -> int:
    """Write a record, and return the checksum of its content."""
    groups = {name: value for name, value in record.items() if isinstance(value, dict)}
    arrays = {n: v for n, v in record.items() if isinstance(v, np.ndarray | Labelled)}
    by_word = {n: v.values[:, :] for n, v in record.items() if isinstance(v, ByWord)}
    plain = {n: v for n, v in record.items() if n not in groups | arrays | by_word}
    if isinstance(record, Attributes):
        shown = {n: v for n, v in plain.items() if isinstance(v, str | int | float)}
        group.attrs.update({n: _storable(v) for n, v in shown.items()})
    dtypes = {name: _values(array).dtype.name for name, array in arrays.items()}
    index = {"values": plain, "arrays": dtypes, "groups": list(groups)}
    index["by_word"] = {
        name: (values.dtype.name, checksums(_write_array(group, name, values, prefix)))
        for name, values in by_word.items()
    }
    # As bytes, because netCDF strings cannot hold every word a user may bring.
    text = json.dumps(index, default=lambda scalar: scalar.item())
    checksum = 0
    for name, array in ({"json": np.frombuffer(text.encode(), np.uint8)} | arrays).items():
        checksum = _checksum(_write_array(group, name, array, prefix), checksum)
    for name, child in groups.items():
        inner = _write_group(group.create_group(name), child, f"{prefix}{name}_")
        checksum = _checksum(np.array([inner], "<u4"), checksum)
    return checksum


def _write_array(group: Any, name: str, array: Any, prefix: str) -> np.ndarray:
    values = _values(array)
    values = values.view(STORED_AS.get(values.dtype.name, values.dtype))
    # xarray wants a dim's name to mean the same in a group and in its children.
    dims = tuple(f"{prefix}{name}_{axis}" for axis in range(values.ndim))
    dims, coords = (array.dims, array.coords) if isinstance(array, Labelled) else (dims, {})
    group.dimensions.update({d: n for d, n in zip(dims, values.shape) if d not in group.dimensions})
    for dim, labels in coords.items():
        shown = np.array([_storable(label) for label in labels], object)
        group.create_variable(dim, (dim,), h5py.string_dtype(), data=shown)
    group.create_variable(name, dims, values.dtype, data=values)
    return values


def _read_group(group: Any, path: PathLike, lazy: bool) -> tuple[Record, int]:
    """A record and its checksum. Labels and attributes are only for show, and are not read."""
    text = group["json"][...]
    index, checksum = json.loads(text.tobytes()), _checksum(text, 0)
    record = index["values"]
    for name, dtype in index["arrays"].items():
        values = group[name][...]
        record[name], checksum = values.view(dtype), _checksum(values, checksum)
    for name, (dtype, sums) in index.get("by_word", {}).items():
        blockwise = Blockwise(group[name], dtype, sums, partial(_reading, path))
        record[name] = blockwise if lazy else blockwise[:, :]
    for name in index["groups"]:
        record[name], inner = _read_group(group[name], path, lazy)
        checksum = _checksum(np.array([inner], "<u4"), checksum)
    return record, checksum


def _read_format_1(group: Any) -> Record:
    record = json.loads(_whole(group["json"]).tobytes())
    for name, item in group.items():
        if isinstance(item, h5py.Group):
            record[name] = _read_format_1(item)
        elif name != "json" and not item.is_scale:
            record[name] = _whole(item)
    return record


def _whole(dataset: Any) -> np.ndarray:
    """Format 1 has a checksum for each chunk, but HDF5 reads zeros for one that its index lost."""
    if dataset.size and dataset.chunks:
        counts = [math.ceil(size / chunk) for size, chunk in zip(dataset.shape, dataset.chunks)]
        for place in np.ndindex(*counts):
            dataset.id.read_direct_chunk(tuple(np.multiply(place, dataset.chunks)))
    return dataset[...]


def _values(array: Any) -> np.ndarray:
    return array.values if isinstance(array, Labelled) else array


def _checksum(values: np.ndarray, so_far: int) -> int:
    so_far = zlib.crc32(f"{values.dtype.str}{values.shape}".encode(), so_far)
    return zlib.crc32(np.ascontiguousarray(values).data, so_far)


def _storable(value: Any) -> Any:
    """Escape what a netCDF string or attribute cannot hold."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode().replace("\0", r"\x00")
    return int(value) if isinstance(value, bool) else value


def _draft_of(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.partial")


def _unwritable(path: PathLike, error: OSError) -> FileAccessError:
    return FileAccessError(
        f"Cannot write {path}: {error.strerror or error}. Choose another place or free some space; "
        "any earlier file there is unchanged."
    )
