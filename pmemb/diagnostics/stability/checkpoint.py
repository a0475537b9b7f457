"""Keeping a study's finished pairs on disk."""

import hashlib
import json

import numpy as np

from pmemb import storage
from pmemb.corpus.corpus import Corpus
from pmemb.storage import PathLike, Record

_KIND = "stability study"


def fingerprint(corpus: Corpus) -> str:
    """A digest of all that a trainer sees."""
    digest = hashlib.sha256(json.dumps(list(corpus.words)).encode())
    digest.update(np.ascontiguousarray(corpus.tokens, "<i4").data)
    digest.update(np.ascontiguousarray(corpus.offsets, "<i8").data)
    return digest.hexdigest()[:16]


def save(path: PathLike, settings: Record, pairs: list[Record]) -> None:
    """Replace the checkpoint. Each pair maps the name of a measure to an array."""
    measures = {name: np.stack([pair[name] for pair in pairs]) for name in pairs[0]}
    storage.write(path, {"kind": _KIND, "settings": settings, "measures": measures})


def resume(path: PathLike, settings: Record) -> list[Record]:
    """The pairs that a study with these very settings has finished."""
    record = storage.read_checkpoint(path, _KIND, settings)
    if record is None:
        return []
    measures = record["measures"]
    return [dict(zip(measures, arrays)) for arrays in zip(*measures.values())]
