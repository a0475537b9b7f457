"""Random files in the layouts that the studies read, for their quick modes. They mean nothing."""

from pathlib import Path

import numpy as np
import pandas as pd

# Common in the State of the Union addresses, which the study of occupations reads.
COMMON = "war peace law power people states government public country congress year time"
NAMED = """immigration immigrants illegal reform enforcement rights enterprise competition market
private poverty unemployment welfare crime family order equality freedom women"""


def write(folder: Path) -> Path:
    common, named = COMMON.split(), NAMED.split()
    rng, words = np.random.default_rng(0), np.array(common + named)
    runs = rng.integers(len(words), size=(96, 30, 1)) + rng.integers(4, size=(96, 30, 8))
    texts = [" ".join(words.take(document.ravel(), mode="wrap")) for document in runs]
    party, year = np.tile(["D", "R"], 48), np.repeat(np.arange(1990, 1996), 16)
    manifesto = [f"{name} {when}" for name, when in zip(party, year)]

    def noise(index: dict[str, list], *columns: str) -> pd.DataFrame:
        rows = pd.MultiIndex.from_product(index.values(), names=list(index))
        return pd.DataFrame(rng.random((len(rows), len(columns))), rows, columns).reset_index()

    speeches = pd.DataFrame({"party": party, "text": texts})
    lists = ["female_pairs"] * 2 + ["male_pairs"] * 2 + ["occupations1950"] * 8
    axes = np.repeat(["gender", "affluence", "race"], 2)
    files = {
        "congress.csv": speeches.assign(
            gender=rng.choice(["F", "M"], 96), nominate_dim1=rng.uniform(-1, 1, 96)
        ),
        "garg_lists.csv": pd.DataFrame({"list": lists, "word": common}),
        "garg_occupations.csv": noise(
            {"year": list(range(1850, 2011, 10)), "occupation": common}, "female"
        ),
        "kozlowski_pairs.csv": pd.DataFrame(
            {"axis": axes, "first": common[:6], "second": common[6:]}
        ),
        "kozlowski_survey.csv": noise({"word": named}, "gender_mean", "class_mean", "race_mean"),
        "uk_manifesto_sentences.csv.xz": speeches.assign(manifesto=manifesto, year=year),
        "uk_manifesto_positions.csv": noise(
            {"manifesto": sorted(set(manifesto)), "scale": ["economic", "social"]}, "expert"
        ),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in files.items():
        table.to_csv(folder / name, index=False)
    (folder / "corpus.txt").write_text("\n".join(texts), encoding="utf-8")
    return folder
