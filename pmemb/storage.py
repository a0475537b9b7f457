"""Versioned netCDF files of plain arrays, written so that a failure loses nothing."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np

from pmemb.errors import FileAccessError, InputError, MissingFileError

FORMAT_VERSION = 1

type PathLike = str | os.PathLike[str]
type Record = dict[str, Any]
"""Nested dictionaries whose leaves are numeric arrays or anything JSON can hold."""


def require_writable(path: PathLike) -> None:
    """Refuse a path that a later save would fail on."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise FileAccessError(f"Cannot write {path}: it is a folder. Name a file inside it.")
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
    with replacing(path) as draft, h5netcdf.File(draft, "w") as file:
        file.attrs["pmemb_format"] = FORMAT_VERSION
        _write_group(file, record)


def read(path: PathLike) -> Record:
    """Open what `write` saved."""
    source = Path(path).expanduser()
    if not source.is_file():
        raise MissingFileError(f"There is no file {path}. Check the path.")
    try:
        with h5netcdf.File(source, "r") as file:
            version = file.attrs["pmemb_format"]
            if version <= FORMAT_VERSION:
                return _read_group(file)
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} is not a whole pmemb fit: it is cut short, damaged or another kind of file. "
            "Copy it again, or give a file that Fit.save or 'pmemb fit' wrote."
        ) from error
    raise InputError(
        f"{path} has format version {version}, and this pmemb reads up to {FORMAT_VERSION}. "
        "Upgrade pmemb."
    )


def _write_group(group: Any, record: Record) -> None:
    plain = {}
    for name, value in record.items():
        if isinstance(value, dict):
            _write_group(group.create_group(name), value)
        elif isinstance(value, np.ndarray):
            _write_array(group, name, value)
        else:
            plain[name] = value
    # As bytes, because netCDF strings cannot hold every word a user may bring.
    text = json.dumps(plain, default=lambda scalar: scalar.item())
    _write_array(group, "json", np.frombuffer(text.encode(), np.uint8))


def _write_array(group: Any, name: str, array: np.ndarray) -> None:
    dims = [f"{name}_{axis}" for axis in range(array.ndim)]
    group.dimensions.update(zip(dims, array.shape))
    group.create_variable(name, dims, array.dtype, data=array, fletcher32=array.size > 0)


def _read_group(group: Any) -> Record:
    record = {name: variable[...] for name, variable in group.variables.items()}
    plain = json.loads(record.pop("json").tobytes())
    return record | plain | {name: _read_group(child) for name, child in group.groups.items()}


def _draft_of(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.partial")


def _unwritable(path: PathLike, error: OSError) -> FileAccessError:
    return FileAccessError(
        f"Cannot write {path}: {error.strerror or error}. Choose another place or free some space; "
        "any earlier file there is unchanged."
    )
