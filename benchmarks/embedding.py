"""Time our embedding of a file's texts against `SentenceTransformer.encode`, on one thread."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

from san_search.text.data.embeddings import Embeddings
from san_search.text.data.pretrained import ENGLISH, Pretrained, open_encoder, pinned
from san_search.text.data.sources import load_corpus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--texts", type=int, default=500)
    given = parser.parse_args()
    torch.set_num_threads(1)
    texts = load_corpus(given.file).table["text"].to_pylist()[: given.texts]
    encoder = Pretrained(
        ENGLISH, *pinned({"pretrained": ENGLISH, "pretrained_revision": "", "pretrained_prompt": ""}).values()
    )
    stock = open_encoder(encoder)
    ways = {
        "stock": lambda some: stock.encode(some, prompt=encoder.prompt, normalize_embeddings=True),
        "ours": Embeddings(encoder, None).of,
    }
    made, seconds = {}, {}
    for name, embed in ways.items():
        embed(texts[:8])
        started, made[name] = time.process_time(), embed(texts)
        seconds[name] = time.process_time() - started
    moved = np.sqrt(np.mean((made["ours"] - made["stock"]) ** 2)) / made["stock"].std(0).mean()
    print(f"stock {seconds['stock']:.1f} s, ours {seconds['ours']:.1f} s: {seconds['stock'] / seconds['ours']:.2f}x")
    print(f"a number moves by {moved:.1%} of its spread")


if __name__ == "__main__":
    main()
