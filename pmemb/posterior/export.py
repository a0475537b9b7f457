"""Point estimates for other tools."""

import re
from typing import Any

import numpy as np

from pmemb import storage
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.errors import InputError, import_extra


def to_gensim(vocabulary: Vocabulary, vectors: np.ndarray) -> Any:
    """See `Fit.to_gensim`."""
    keyed = import_extra("gensim.models", "gensim").KeyedVectors(vectors.shape[1])
    keyed.add_vectors(vocabulary.words, vectors.astype(np.float32))
    keyed.expandos["count"] = vocabulary.counts.copy()
    return keyed


def save_word2vec(
    path: storage.PathLike, words: list[str], vectors: np.ndarray, binary: bool, space: str | None
) -> None:
    """See `Fit.save_word2vec`."""
    if space is not None:
        words = [space.join(re.split(r"\s", word)) for word in words]
    if unwritable := [word for word in words if not re.fullmatch(r"[^\s\ud800-\udfff]+", word)]:
        raise InputError(
            f"word2vec's format cannot hold a word that is empty or has white space, such as "
            f'{unwritable[:5]}. Pass space="_", or use Fit.save or Fit.to_gensim.'
        )
    if len(set(words)) < len(words):
        raise InputError(f"space={space!r} makes two words the same. Choose another mark.")
    if str(path).endswith((".gz", ".bz2", ".xz")):
        raise InputError(
            f"{path} would not be compressed. Name it .txt or .bin; compress it after."
        )
    numbers = " ".join(["%.9g"] * vectors.shape[1])
    with storage.replacing(path) as draft, draft.open("wb") as file:
        file.write(b"%d %d\n" % vectors.shape)
        for word, vector in zip(words, vectors.astype("<f4")):
            body = vector.tobytes() if binary else (numbers % tuple(vector.tolist())).encode()
            file.write(word.encode() + b" " + body + b"\n")
