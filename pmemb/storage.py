"""Versioned netCDF files of plain arrays, written so that a failure loses nothing.

A file holds one `Record`. Its dictionaries are groups, its arrays are variables, and each group's
other values are one JSON text. A checksum covers all three.
"""

import io
import json
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from pmemb.errors import FileAccessError, InputError, MissingFileError

FORMAT_VERSION = 7
BLOCK = 256  # words of a `ByWord` array that are read, and have a checksum, together
STORED_AS = {"bool": np.int8, "float16": np.uint16}  # netCDF has neither type

type PathLike = str | os.PathLike[str]
type Record = dict[str, Any]
"""Nested dictionaries whose leaves are numeric arrays or anything JSON can hold."""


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
    with _draft(path) as draft:
        draft.touch()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a draft path, which takes the place of `path` only once it is complete on disk."""
    require_writable(path)
    target = Path(path).expanduser().resolve()
    with _draft(path) as draft:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def _draft(path: PathLike) -> Iterator[Path]:
    """A hidden name beside `path`. Nothing is left under it, and a failure is explained."""
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.partial")
    try:
        yield draft
    except OSError as error:
        raise FileAccessError(
            f"Cannot write {path}: {error.strerror or error}. Choose another place or free some "
            "space; any earlier file there is unchanged."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write(path: PathLike, record: Record) -> None:
    """Save a record."""
    import h5netcdf  # which reading does not need

    with replacing(path) as draft:
        # In memory first: after a failed write, HDF5 crashes the process when it closes the file.
        content = io.BytesIO()
        with h5netcdf.File(content, "w", libver=("v110", "v110")) as file:
            file.attrs["pmemb_format"] = FORMAT_VERSION
            file.attrs["crc32"] = _write_group(file, record, "")
        draft.write_bytes(content.getvalue())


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
    index: Record = {"values": plain, "arrays": dtypes, "groups": list(groups), "by_word": {}}
    for name, values in by_word.items():
        stored = _write_array(group, name, values, prefix)
        blocks = (stored[:, at : at + BLOCK] for at in range(0, stored.shape[1], BLOCK))
        index["by_word"][name] = values.dtype.name, [zlib.crc32(b.ravel()) for b in blocks]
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
    """Write a variable, and return its values as they are stored."""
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


def _values(array: Any) -> np.ndarray:
    return array.values if isinstance(array, Labelled) else array


def _storable(value: Any) -> Any:
    """Escape what a netCDF string or attribute cannot hold."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode().replace("\0", r"\x00")
    return int(value) if isinstance(value, bool) else value


def _checksum(values: np.ndarray, so_far: int) -> int:
    so_far = zlib.crc32(f"{values.dtype.str}{values.shape}".encode(), so_far)
    return zlib.crc32(np.ascontiguousarray(values).data, so_far)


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


def read_checkpoint(path: PathLike, kind: str, settings: Record) -> Record | None:
    """What an interrupted run saved here with this `kind` and these `settings`, if anything.

    The run will write over the file, so any other is refused.
    """
    require_writable(path)
    if not Path(path).expanduser().exists():
        return None
    record = {}
    with suppress(InputError):
        record = read(path)
    if record.get("kind") != kind:
        raise InputError(
            f"{path} is not a checkpoint of this method: it is damaged, newer or another kind of "
            "file. Name another checkpoint; this file is unchanged."
        )
    for name, value in settings.items():
        if record["settings"].get(name, value) != value:
            raise other_run(path, name)
    return record


def other_run(path: PathLike, difference: str) -> InputError:
    """The refusal of another run's checkpoint."""
    return InputError(
        f"{path} belongs to a run that differs in its {difference}. Repeat that run to resume it, "
        "or name another checkpoint; this file is unchanged."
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


def _read_group(group: Any, path: PathLike, lazy: bool) -> tuple[Record, int]:
    """A record and its checksum. Labels and attributes are only for show, and are not read."""
    text = group["json"][...]
    index, checksum = json.loads(text.tobytes()), _checksum(text, 0)
    record = index["values"]
    for name, dtype in index["arrays"].items():
        values = group[name][...]
        record[name], checksum = values.view(dtype), _checksum(values, checksum)
    for name, (dtype, checksums) in index.get("by_word", {}).items():
        array = _LazyArray(group[name], dtype, checksums, path)
        record[name] = array if lazy else array[:, :]
    for name in index["groups"]:
        record[name], inner = _read_group(group[name], path, lazy)
        checksum = _checksum(np.array([inner], "<u4"), checksum)
    return record, checksum


class _LazyArray:
    """Stands for a `ByWord` array in an open file, and reads the blocks that are indexed."""

    def __init__(self, dataset: Any, dtype: str, checksums: list[int], path: PathLike) -> None:
        self._dataset, self._checksums, self._path = dataset, checksums, path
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
            with _reading(self._path):
                values = self._dataset[:, words]
                if zlib.crc32(values.ravel()) != self._checksums[block]:
                    raise ValueError("The checksum differs.")
            self._values[:, words], self._is_read[block] = values.view(self._values.dtype), True
        return self._values[index]

    def __reduce__(self) -> Any:
        """The file stays behind; a worker gets the whole array."""
        return np.asarray, (self[:, :],)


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
        for chunk in dataset.iter_chunks():
            dataset.id.read_direct_chunk(tuple(part.start for part in chunk))
    return dataset[...]
