"""Word vectors from a model of the Hugging Face hub, or from a folder that holds one.

A word's vector is the mean of its pieces' rows in the model's table of tokens. That needs two
files, which hold only data. The network is never run, and no code is read.
"""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from pmemb.errors import FileAccessError, InputError, MissingFileError, import_extra

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TOKENIZER, WEIGHTS = "tokenizer.json", "model.safetensors"

# The table's name in Model2Vec, in a static sentence encoder, and in the families of BERT,
# ModernBERT, GPT-2, Llama and T5.
_TABLE = re.compile(
    r"embeddings|embedding\.weight"
    r"|(.*\.)?(word_embeddings|tok_embeddings|wte|embed_tokens|shared)\.weight"
)
_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")
_EXTENSION = re.compile(r"\.[a-z][a-z\d]*$", re.IGNORECASE)  # as in ".txt", and not in "v1.5"
_WHAT_SERVES = (
    f"A model must have {TOKENIZER} and {WEIGHTS}, as Model2Vec's and most sentence encoders do."
)


def names_model(source: Any) -> bool:
    """Whether this is a model's folder, or an "owner/model" that cannot be a mistyped file."""
    if isinstance(source, str | os.PathLike) and os.path.isdir(os.path.expanduser(source)):
        return True
    if not isinstance(source, str) or not _NAME.fullmatch(source):
        return False
    return not os.path.isdir(os.path.dirname(source)) and not _EXTENSION.search(source)


@dataclass(frozen=True)
class Model:
    """A model's two files in `folder`. Its `revision` is the hub's commit, or else a checksum."""

    name: str
    revision: str
    folder: Path

    @classmethod
    def find(cls, source: str | os.PathLike, revision: str | None = None) -> "Model":
        """The model in a folder; or the hub's, which is downloaded unless its cache has it."""
        if not (folder := Path(source).expanduser().resolve()).is_dir():
            folder = _download(str(source), revision)
            return cls(str(source), folder.name, folder)
        if absent := [name for name in (TOKENIZER, WEIGHTS) if not (folder / name).is_file()]:
            raise MissingFileError(
                f"The folder {source} has no {' or '.join(absent)}. {_WHAT_SERVES} "
                "For a file of vectors, name the file itself."
            )
        with open(folder / WEIGHTS, "rb") as weights:
            return cls(folder.name, hashlib.file_digest(weights, "sha256").hexdigest(), folder)

    def vectors(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each word's vector and its number of pieces. With no known piece, both are zero."""
        pieces = self._pieces(words)
        lengths = np.array([len(each) for each in pieces])
        ids, places = np.unique(np.fromiter(chain(*pieces), int), return_inverse=True)
        ones, bounds = np.ones(len(places)), np.append(0, lengths.cumsum())
        sums = sparse.csr_array((ones, places, bounds), (len(words), len(ids))) @ self._rows(ids)
        return sums / lengths.clip(1)[:, None], lengths

    def _pieces(self, words: list[str]) -> list[list[int]]:
        tokenizers = import_extra("tokenizers", "hub")
        try:
            text = (self.folder / TOKENIZER).read_text(encoding="utf-8")
            tokenizer, settings = tokenizers.Tokenizer.from_str(text).compile(), json.loads(text)
        except (OSError, ValueError) as error:
            raise self._unreadable(TOKENIZER, error) from error
        unknown = settings["model"].get("unk_id")
        if unknown_token := settings["model"].get("unk_token"):
            unknown = tokenizer.token_to_id(unknown_token)

        def split(forms: list[str]) -> list[list[int]]:
            # The space marks the start of a word, as in running text.
            spaced = [f" {form}" for form in forms]
            options = {"add_special_tokens": False, "padding": None, "truncation": None}
            return [list(each.ids) for each in tokenizer.encode_batch(spaced, **options)]

        # A corpus has lost its capitals. A model that keeps them knows a name or a German noun
        # better with one, and shows that by needing fewer pieces.
        forms = zip(split(words), split([word.capitalize() for word in words]))
        known = ([ids for ids in both if unknown not in ids] for both in forms)
        return [min(usable, key=len, default=[]) for usable in known]

    def _rows(self, ids: np.ndarray) -> np.ndarray:
        """These tokens' vectors. The rest of the table is not read."""
        safetensors = import_extra("safetensors", "hub")
        try:
            with safetensors.safe_open(self.folder / WEIGHTS, "numpy") as file:
                names = file.keys()
                tables = [file.get_slice(name) for name in names if _TABLE.fullmatch(name)]
                if not tables or len(tables[0].get_shape()) != 2:
                    raise InputError(f"{self.name} has no table of tokens. Name a model of text.")
                # In Model2Vec, tokens may share rows, and each may have a weight.
                rows = file.get_tensor("mapping")[ids] if "mapping" in names else ids
                weights = file.get_tensor("weights")[ids, None] if "weights" in names else 1.0
                n_rows, dim = tables[0].get_shape()
                if (rows >= n_rows).any():
                    raise IndexError("it has too few rows, so the tokenizer is another model's")
                vectors = [tables[0][row : row + 1] for row in rows.tolist()]
        except (OSError, TypeError, IndexError, safetensors.SafetensorError) as error:
            raise self._unreadable(WEIGHTS, error) from error
        if not np.isfinite(vectors).all():
            raise self._unreadable(WEIGHTS, "some of its numbers are not finite")
        return np.array(vectors, float).reshape(-1, dim) * weights

    def _unreadable(self, file: str, error: object) -> InputError:
        return InputError(
            f"The {file} of {self.name} cannot be read: {error}. If it is damaged, delete it from "
            f"{self.folder} and fetch it again. Otherwise name another model."
        )


def _download(name: str, revision: str | None) -> Path:
    """The folder of the hub's cache that holds both files. Its name is the commit."""
    hub = import_extra("huggingface_hub", "hub")
    errors = import_extra("huggingface_hub.errors", "hub")
    try:
        folder = Path(hub.hf_hub_download(name, TOKENIZER, revision=revision)).parent
        hub.hf_hub_download(name, WEIGHTS, revision=folder.name)
    except errors.HFValidationError as error:
        raise _no_such_model(name, revision) from error
    except OSError as error:
        # The client wraps a mirror's refusal as it does a failure to connect.
        responses = (getattr(each, "response", None) for each in (error, error.__cause__))
        if any(getattr(each, "status_code", None) in (401, 403, 404) for each in responses):
            raise _no_such_model(name, revision) from error
        if isinstance(error, errors.LocalEntryNotFoundError):
            raise FileAccessError(
                f"{name} is not in this machine's cache, and huggingface.co cannot be reached. "
                f"Connect and try again; or download its {TOKENIZER} and {WEIGHTS} elsewhere, and "
                "name the folder that holds them."
            ) from error
        raise FileAccessError(
            f"{name} could not be fetched: {error}. Try again, or set HF_HOME to a folder with "
            "room for the hub's cache."
        ) from error
    return folder


def _no_such_model(name: str, revision: str | None) -> InputError:
    at = f" at the revision {revision}" if revision else ""
    return InputError(
        f"{name} is no file or folder here, and huggingface.co does not give such a model{at}. "
        f"Check the name, which is like {ENGLISH}. {_WHAT_SERVES} A private or gated one needs "
        "'hf auth login'."
    )
