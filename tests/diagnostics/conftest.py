import numpy as np
import pytest

import pmemb


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """One long document, as text8 is, in which 120 words fall into six topics."""
    rng = np.random.default_rng(0)
    ids = (20 * rng.integers(6, size=(600, 1)) + rng.integers(20, size=(600, 20))).ravel()
    path = tmp_path_factory.mktemp("stability") / "corpus.txt"
    path.write_text(" ".join(f"{chr(97 + i // 20)}{chr(97 + i % 20)}x" for i in ids) + " rare")
    return pmemb.read_corpus(path)
