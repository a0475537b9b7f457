"""Do scores from a few seed words place British manifestos as experts do?

The design is from Watanabe (2021), "Latent semantic scaling: a semisupervised text analysis
technique for new domains and languages". The manifestos and the experts' positions are from Benoit,
Conway, Lauderdale, Laver and Mikhaylov (2016).
"""

import common
import pandas as pd
import study_files

import pmemb


def main() -> None:
    args = study_files.arguments(
        __doc__, "uk_manifesto_sentences.csv.xz and uk_manifesto_positions.csv"
    )
    experts = pd.read_csv(args.data / "uk_manifesto_positions.csv")
    experts = experts.pivot(index="manifesto", columns="scale", values="expert")
    sentences = pd.read_csv(args.data / "uk_manifesto_sentences.csv.xz").dropna(subset="text")
    whole = sentences.groupby(["manifesto", "party", "year"], as_index=False)["text"].agg(" ".join)

    # As in the paper, the vectors are learnt from sentences, and whole documents are scored.
    fit = pmemb.fit_bootstrap(common.model(pmemb.read_corpus(sentences), args.quick))
    manifestos = pmemb.read_corpus(whole)
    print(fit)

    agreement = {}
    for scale, (right, left) in common.MANIFESTO_SEEDS.items():
        poles = right.split(), left.split()
        scores = pmemb.score_documents(fit, manifestos, poles, missing="drop")
        places = scores.documents().set_index(manifestos.metadata["manifesto"])
        agreement[scale] = {
            **common.agreement(places["estimate"], experts[scale]),
            "reliability": scores.reliability,
        }
        figure = common.scatter(places, experts[scale], f"experts' {scale} position", "score")
        common.save(figure, args.out, f"scaling-{scale}")
        terms = pmemb.table(scores.regress("party + year"))[["estimate", "lower", "upper"]]
        common.report(terms, args.out, f"scaling-{scale}-regression")
    common.report(pd.DataFrame(agreement).T, args.out, "scaling-against-experts")


if __name__ == "__main__":
    main()
