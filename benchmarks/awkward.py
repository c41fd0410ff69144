"""Write files with many classes, a rare class and short texts, from FDU-MTL and a folder of the UCI sentences."""

import argparse
from pathlib import Path

import pandas as pd

from san_search.text.data.sources import load_corpus


def labelled_rows(data: str) -> pd.DataFrame:
    corpus = load_corpus(data)
    rows = corpus.table.to_pandas().dropna(subset="label").sample(frac=1, random_state=0)
    return rows.assign(domain=[corpus.domains[code] for code in rows["domain"]], label=rows["label"].astype(int))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences")
    parser.add_argument("folder", type=Path)
    given = parser.parse_args()
    # The preset was tuned on similar files made from the first 8,000 reviews.
    reviews, sentences = labelled_rows("fdu-mtl")[8000:], labelled_rows(given.sentences)
    # Which of 16 kinds of product is reviewed? Half of the rows are unlabeled.
    many = reviews[:4000].assign(label=reviews["domain"][:2000], domain=reviews["label"][:4000])
    rare = pd.concat([reviews[reviews["label"] == 1][:3800], reviews[reviews["label"] == 0][:200]])
    short = sentences.assign(label=sentences["domain"] + sentences["label"].astype(str), domain="all")
    given.folder.mkdir(exist_ok=True)
    for name, rows in {"many": many, "rare": rare, "short": short}.items():
        rows[["text", "label", "domain"]].to_csv(given.folder / f"{name}.csv", index=False)


if __name__ == "__main__":
    main()
