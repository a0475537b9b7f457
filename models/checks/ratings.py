"""Do similarities, scores and rankings of change agree with people's ratings?

pmemb is set beside gensim's skip-gram and beside plain counting. All three get the same tokens,
keep their default settings, and are judged on the same items.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from gensim.models import KeyedVectors, Word2Vec
from gensim.test.utils import datapath
from scipy import linalg, sparse

import pmemb
from models import common

WINDOW, SMOOTHING = 5, 0.75  # of the counts: word2vec's window, and its power of context frequency
LONGEST_SENTENCE = 10_000  # gensim silently drops the rest of a longer one
N_RESAMPLES = 200

# Two poles each. All were written down before any score was seen.
SENTIMENT = (  # Turney and Littman (2003)
    "good nice excellent positive fortunate correct superior",
    "bad nasty poor negative unfortunate wrong inferior",
)
WESTERN = (
    "democracy freedom liberty democratic market allies reform individual",
    "imperialism colonialism colonial imperialist domination racist liberation zionist",
)
HANSARD = (  # Cochrane and others' own
    "good excellent correct best happy positive fortunate",
    "bad terrible wrong worst disappointed negative unfortunate",
)
HAWKISH = (
    "tightening firming increase rising strong robust pressures",
    "easing accommodation decline falling weak sluggish slack",
)

# A name, and a table with a row for each rated item and a column for each method's answer.
Answers = Iterator[tuple[str, pd.DataFrame]]


def main() -> None:
    parts = {"similarity": similarity, "scores": scores, "change": change}
    options = common.parser(__doc__)
    options.add_argument("data", nargs="?", type=Path, help="the folder of rated corpora")
    options.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options.add_argument(
        "--pretrained", action="store_true", help="also try it, but not for change"
    )
    options.add_argument("--epochs", type=int, default=5, help="gensim's passes over the text")
    args = options.parse_args()
    if args.data is None and not args.quick:
        options.error("name the folder of rated corpora. docs/validation.md lists its files.")
    warnings.simplefilter("ignore", pmemb.PmembWarning)  # some seeds and rated words are missing
    for part in args.parts:
        correlation = "pearson" if part == "scores" else "spearman"
        rows = {name: agreement(answers, correlation) for name, answers in parts[part](args)}
        table = pd.DataFrame(rows).T
        table.loc["mean"] = table.filter(regex="^(pmemb|gensim|counting)").mean()
        common.report(table, args.out, f"ratings-{part}")


def agreement(answers: pd.DataFrame, correlation: str) -> pd.Series:
    """Each method's correlation with the people, and the standard error of pmemb's lead.

    Rows with the same index label, such as one country's speeches, are resampled together.
    """

    def correlations(rows: pd.DataFrame) -> pd.Series:
        return rows.corr(correlation)["people"].drop("people")

    answers, rng = answers.dropna(), np.random.default_rng(0)
    units = answers.index.unique()
    resamples = (answers.loc[rng.choice(units, len(units))] for _ in range(N_RESAMPLES))
    again = pd.DataFrame([correlations(rows) for rows in resamples])
    errors = {
        f"se of the lead over {peer}": (again["pmemb"] - again[peer]).std()
        for peer in ["gensim", "counting"]
    }
    return pd.Series({"items": len(answers), **correlations(answers), **errors})


def models(corpus: pmemb.Corpus, args: argparse.Namespace) -> dict[str, pmemb.SGNS]:
    model = common.model(corpus, args.quick)
    if not args.pretrained:
        return {"pmemb": model}
    return {"pmemb": model, "pmemb, pretrained": model.replace(prior=pmemb.priors.Pretrained())}


def skipgram(corpus: pmemb.Corpus, args: argparse.Namespace) -> KeyedVectors:
    sentences = [
        words[start : start + LONGEST_SENTENCE]
        for words in corpus.documents()
        for start in range(0, len(words), LONGEST_SENTENCE)
    ]
    size = {"vector_size": 4, "epochs": 1, "window": 1} if args.quick else {"epochs": args.epochs}
    return Word2Vec(sentences, sg=1, seed=0, workers=1, **size).wv


def cooccurrences(corpus: pmemb.Corpus, vocabulary: list[str]) -> sparse.csr_array:
    """How often each word has each other word within the window."""
    numbers, size = {word: n for n, word in enumerate(vocabulary)}, len(vocabulary)
    gap = [-1] * WINDOW  # so that no window reaches into the next document
    documents = ([numbers.get(word, -1) for word in words] for words in corpus.documents())
    tokens = np.concatenate([document + gap for document in documents])
    counts = sparse.csr_array((size, size), dtype=np.float32)
    for offset in range(1, WINDOW + 1):
        left, right = tokens[:-offset], tokens[offset:]
        both = (left >= 0) & (right >= 0)
        ones = np.ones(both.sum(), np.float32)
        counts += sparse.coo_array((ones, (left[both], right[both])), (size, size))
    return counts + counts.T


def count_vectors(
    corpus: pmemb.Corpus, vocabulary: list[str], words: list[str]
) -> dict[str, np.ndarray]:
    """The words' raw counts, and their PPMI: max(0, log(P(context | word) / P(context)))."""
    counts = cooccurrences(corpus, vocabulary)
    raw = counts[pd.Index(vocabulary).get_indexer(words)].toarray()
    contexts = counts.sum(axis=0) ** SMOOTHING
    expected = raw.sum(axis=1, keepdims=True) * contexts / contexts.sum()
    ratio = np.divide(raw, expected, out=np.zeros_like(raw), where=raw > 0)
    return {"counting": np.log(np.maximum(ratio, 1)), "counting, raw": raw}


def unit_length(vectors: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # a word that a period never uses has no direction
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.vecdot(unit_length(first), unit_length(second))


def similarity(args: argparse.Namespace) -> Answers:
    """The cosines of the pairs of WordSim-353 and SimLex-999, which come with gensim."""
    for path in [None] if args.quick else [None, args.data / "wiki17m.txt.xz"]:
        corpus = common.read(path, args.quick)
        fits = {name: pmemb.fit_map(model) for name, model in models(corpus, args).items()}
        peer = skipgram(corpus, args)
        for file in ["wordsim353.tsv", "simlex999.txt"]:
            columns = ["first", "second", "people"]
            rated = pd.read_csv(datapath(file), sep="\t", comment="#", names=columns)
            pairs = rated[["first", "second"]].map(str.lower)
            pairs = pairs[pairs.isin(corpus.words).all(axis=1)]
            words = [*pairs["first"], *pairs["second"]]
            vectors = {
                name: fit.directions[pd.Index(fit.words).get_indexer(words)]
                for name, fit in fits.items()
            }
            vectors |= {"gensim": peer[words], **count_vectors(corpus, corpus.words, words)}
            answers = {name: cosines(*np.split(rows, 2)) for name, rows in vectors.items()}
            name = f"{common.name_of(path)}, {Path(file).stem}"
            yield name, rated.loc[pairs.index, ["people"]].assign(**answers)


def scores(args: argparse.Namespace) -> Answers:
    """Documents' scores from the same seeds."""
    for fitted, documents, scales in rated_documents(args):
        fits = {name: pmemb.fit_map(model) for name, model in models(fitted, args).items()}
        peer = skipgram(fitted, args)
        for scale, (seeds, people) in scales.items():
            poles = seeds[0].split(), seeds[1].split()
            ours = {
                name: pmemb.score_documents(fit, documents, poles, missing="drop")
                for name, fit in fits.items()
            }
            known = [[seed for seed in pole if seed in peer] for pole in poles]
            answers = {name: each.documents()["estimate"].values for name, each in ours.items()}
            answers["counting"] = pmemb.count_words(documents, poles).documents()["estimate"].values
            answers["gensim"] = mean_weights(documents, polarities(peer, known))
            weights = weights_as_in_pmemb(peer, known, ours["pmemb"].power)
            answers["gensim, weighted as pmemb"] = mean_weights(documents, weights)
            print(scale, "has the power", {name: each.power for name, each in ours.items()})
            yield scale, people.to_frame("people").assign(**answers)


def polarities(vectors: KeyedVectors, poles: list[list[str]]) -> dict[str, float]:
    """Latent semantic scaling: a word's mean cosine with one pole, less that with the other."""
    directions = vectors.get_normed_vectors()
    first, second = (unit_length(vectors[pole]).mean(axis=0) for pole in poles)
    return dict(zip(vectors.index_to_key, directions @ (first - second)))


def weights_as_in_pmemb(
    vectors: KeyedVectors, poles: list[list[str]], power: float
) -> dict[str, float]:
    """The formula of `score_documents`, to tell what is due to it and what to the vectors."""
    words = pd.Index(vectors.index_to_key)
    directions = vectors.get_normed_vectors()
    directions = unit_length(directions - directions.mean(axis=0))
    nearness = [np.maximum(directions @ directions[words.isin(pole)].T, 0) for pole in poles]
    first, second = ((cosine**power).mean(axis=1) for cosine in nearness)
    counts = np.array([vectors.get_vecattr(word, "count") for word in words])
    shares = np.where(words.isin(poles[0] + poles[1]), 0, counts / counts.sum())
    return dict(zip(words, (first - second) / (0.001 + shares)))


def mean_weights(corpus: pmemb.Corpus, weights: dict[str, float]) -> list[float]:
    known = ([weights[word] for word in words if word in weights] for words in corpus.documents())
    return [np.mean(values) if values else np.nan for values in known]


def rated_documents(args: argparse.Namespace) -> Iterator[tuple]:
    """A corpus to fit, the documents to score, and the seeds and the ratings of each scale."""
    if args.quick:  # the year stands in for a rating
        corpus = common.read(None, quick=True)
        yield corpus, corpus, {"year": (("world new", "treaty law"), corpus.metadata["year"])}
        return

    sentences = pd.read_csv(args.data / "uk_manifesto_sentences.csv.xz").dropna(subset="text")
    texts = sentences.groupby("manifesto")["text"].agg(" ".join)
    experts = pd.read_csv(args.data / "uk_manifesto_positions.csv")
    experts = experts.pivot(index="manifesto", columns="scale", values="expert").loc[texts.index]
    scales = {
        f"manifestos, {scale}": (seeds, experts[scale])
        for scale, seeds in common.MANIFESTO_SEEDS.items()
    }
    yield pmemb.read_corpus(sentences), pmemb.read_corpus(texts), scales

    speeches = pmemb.read_corpus(args.data / "un25.csv.xz")
    points = pd.read_csv(args.data / "un_ideal_points.csv")
    points = speeches.metadata.merge(points, "left", ["country", "year"]).set_index("country")
    yield speeches, speeches, {"UN ideal points": (WESTERN, points["ideal_point"])}

    for name, to_fit, to_score, seeds in [
        ("VADER", "vader_sentences.csv.xz", "vader_sentences.csv.xz", SENTIMENT),
        ("Hansard", "gold/hansard.csv.xz", "gold/hansard-rated.csv", HANSARD),
        ("FOMC", "gold/fomc.csv.xz", "gold/fomc-rated.csv", HAWKISH),
    ]:
        documents = pmemb.read_corpus(args.data / to_score, min_count=1)
        scales = {name: (seeds, documents.metadata["rating"])}
        yield pmemb.read_corpus(args.data / to_fit), documents, scales


def change(args: argparse.Namespace) -> Answers:
    """How far each rated word moved between two periods."""
    for language, corpus, people in rated_changes(args):
        answers = pd.DataFrame({"people": people[people.index.isin(corpus.words)]})
        words = list(answers.index)
        groups = pmemb.fit_groups(common.model(corpus, args.quick), "period")
        ranking = groups.contrast(*groups.labels).differences(words, missing="drop")
        answers["pmemb"] = ranking["shrunk_effect"]  # by which a ranking is sorted
        answers["pmemb, effect"] = ranking["effect"]

        period = corpus.metadata["period"]
        periods = [corpus.subset(period == label) for label in period.unique()]
        answers["gensim"] = aligned_distances(*(skipgram(each, args) for each in periods))
        before, after = (count_vectors(each, corpus.words, words) for each in periods)
        in_both = np.logical_and(*(used(each, corpus.words) for each in periods))
        for name in before:
            answers[name] = 1 - cosines(before[name][:, in_both], after[name][:, in_both])
        yield language, answers


def used(corpus: pmemb.Corpus, vocabulary: list[str]) -> np.ndarray:
    seen = {word for words in corpus.documents() for word in words}
    return np.array([word in seen for word in vocabulary])


def aligned_distances(first: KeyedVectors, second: KeyedVectors) -> pd.Series:
    """Cosine distances, once the first fit is rotated onto the second (Procrustes)."""
    shared = [word for word in first.index_to_key if word in second]
    before, after = unit_length(first[shared]), unit_length(second[shared])
    rotation, _ = linalg.orthogonal_procrustes(before, after)
    return pd.Series(1 - cosines(before @ rotation, after), shared)


def rated_changes(args: argparse.Namespace) -> Iterator[tuple[str, pmemb.Corpus, pd.Series]]:
    """A language, a corpus with the column `period`, and each rated word's change."""
    if args.quick:  # a word's rank stands in for a rating
        corpus = common.read(None, quick=True)
        corpus.metadata["period"] = corpus.metadata["year"] > 1900
        yield "stand-in", corpus, pd.Series(range(20), corpus.words[20:40])
        return

    for language, name in [("English", "english"), ("Norwegian", "norwegian1")]:
        corpus = pmemb.read_corpus(pd.read_csv(args.data / f"gold/{name}.csv.xz").dropna())
        people = pd.read_csv(args.data / f"gold/{name}-change.csv", index_col=0)["change"]
        yield language, corpus, people

    lemmas = pd.read_csv(args.data / "semeval/german.csv.xz").dropna()
    people = pd.read_csv(
        args.data / "semeval/german-change.tsv", sep="\t", header=None, index_col=0
    )
    yield "German", pmemb.read_corpus(lemmas, tokenizer=str.split), people[1]


if __name__ == "__main__":
    main()
