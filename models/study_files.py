"""Where the studies find their files: in a folder that you name, or stand-ins in quick mode."""

import argparse
from pathlib import Path

import common
import numpy as np
import pandas as pd

# Common in the State of the Union addresses, which the study of occupations reads.
COMMON = "war peace law power people states government public country congress year time"
NAMED = """immigration immigrants illegal reform enforcement rights enterprise competition market
private poverty unemployment welfare crime family order equality freedom women"""


def arguments(description: str, files: str) -> argparse.Namespace:
    """The options of a study that reads `files` from a folder. Quick makes stand-ins for them."""
    options = common.parser(description)
    options.add_argument("data", nargs="?", type=Path, help=f"a folder with {files}")
    args = options.parse_args()
    if args.quick:
        args.data = write_stand_ins(args.out / "stand-ins")
    elif args.data is None or not args.data.is_dir():
        options.error(f"name a folder with {files}. docs/studies.md says where they come from.")
    return args


def write_stand_ins(folder: Path) -> Path:
    """Random files in the layouts that the studies read. They mean nothing."""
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
