"""The unit of all speed figures: an RPLR epoch of the paper's recipe in plain PyTorch.

It has dense or padded inputs, stock layers and stock Adam, and takes one domain at a time, as the authors' code does.
Only its time means anything: its labels are random, and it neither pseudo-labels nor scores dev.
"""

import time
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from san_search.support.settings import Settings
from san_search.text.data.examples import Examples, prepare
from san_search.text.data.sources import load_corpus
from san_search.text.training.settings import resolve

ROWS, WORDS = 8, 200_000


def paper_setup(data: str) -> tuple[Examples, Settings]:
    """Prepare the paper preset with random word vectors, which take as long to train on and need no gensim."""
    corpus = load_corpus(data)
    settings = resolve("san", "paper", corpus, {})
    with patch("san_search.text.data.vectors._train", return_value={}):
        return prepare(corpus, settings), settings


class Convolutions(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(WORDS + 1, 100)
        self.filters = nn.ModuleList([nn.Conv1d(100, 200, 3), nn.Conv1d(100, 200, 4), nn.Conv1d(100, 200, 5)])

    def forward(self, ids: Tensor) -> Tensor:
        channels = self.words(ids).permute(0, 2, 1)
        return torch.hstack([torch.max(F.relu(each(channels)), dim=-1)[0] for each in self.filters])


def stack(*sizes: int) -> list[nn.Module]:
    return [part for pair in pairwise(sizes) for part in (nn.Dropout(0.4), nn.Linear(*pair), nn.ReLU())]


def top(size: int, classes: int) -> nn.Sequential:
    dropout, linear, relu = stack(size, size)
    return nn.Sequential(dropout, linear, nn.BatchNorm1d(size), relu, nn.Linear(size, classes))


class PlainSan:
    def __init__(self, examples: Examples, device: str) -> None:
        self.device, self.text, bags = device, examples.featurizer.settings.encoder == "cnn", examples.bags
        self.pools: list[list[Tensor]] = [[] for _ in examples.domains]
        for row in examples.train:
            span = slice(*bags.offsets[row : row + 2])
            ids, values = torch.tensor(bags.ids[span]).long(), torch.tensor(bags.values[span])
            self.pools[examples.domain[row]].append(
                F.pad(ids, (0, 5)) if self.text else torch.zeros(5000).put_(ids, values)
            )
        self.matrices = [] if self.text else [torch.stack(pool).to(device) for pool in self.pools]
        first, second = (Convolutions() if self.text else nn.Sequential(*stack(5000, 1000, 500)) for _ in range(2))
        width = 600 if self.text else 500
        self.shared, self.private = nn.Sequential(first, *stack(width, 128)).to(device), second.to(device)
        self.mu, self.rho = (torch.full((width, 64), start, device=device, requires_grad=True) for start in (0.0, -2.0))
        self.classifier, self.discriminator = top(192, 2).to(device), top(128, len(self.pools)).to(device)
        learned = [weight for part in (self.shared, self.private, self.classifier) for weight in part.parameters()]
        self.adam = torch.optim.Adam([*learned, self.mu, self.rho], lr=1e-4)
        self.discriminator_adam = torch.optim.Adam(self.discriminator.parameters(), lr=1e-4)

    def batch(self, domain: int) -> Tensor:
        rows = torch.randint(len(self.pools[domain]), (ROWS,))
        if not self.text:
            return self.matrices[domain][rows]
        return nn.utils.rnn.pad_sequence([self.pools[domain][row] for row in rows], batch_first=True).to(self.device)

    def domain_loss(self, features: Tensor, domain: int) -> Tensor:
        target = torch.full((ROWS,), domain, device=self.device)
        return F.cross_entropy(self.discriminator(features), target, label_smoothing=0.1)

    def class_loss(self, rows: Tensor) -> Tensor:
        drawn = self.mu + torch.randn_like(self.mu) * F.softplus(self.rho)
        logits = self.classifier(torch.hstack([self.shared(rows), self.private(rows) @ drawn]))
        return F.cross_entropy(logits, torch.randint(2, (ROWS,), device=self.device))

    def step(self) -> None:
        domains = range(len(self.pools))
        for _ in range(5):
            self.discriminator.zero_grad()
            for domain in domains:
                with torch.no_grad():
                    features = self.shared(self.batch(domain))
                self.domain_loss(features, domain).backward()
            self.discriminator_adam.step()
        self.adam.zero_grad()
        for domain in domains:
            labelled, pseudo = self.class_loss(self.batch(domain)), self.class_loss(self.batch(domain))
            (labelled + pseudo).backward()
        for domain in domains:
            self.domain_loss(self.shared(self.batch(domain)), domain).mul(-1e-4).backward()
        self.adam.step()


def plain_epoch_seconds(examples: Examples, device: str = "cpu") -> float:
    """Estimate an epoch's time on one thread from its first steps. Denormals, which come later, would add to it."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    san = PlainSan(examples, device)
    steps = 100 if device == "cuda" else 2 if san.text else 20
    times = []
    for count in (1, steps):
        for _ in range(count):
            san.step()
        san.mu.sum().item()
        times.append(time.perf_counter())
    torch.set_num_threads(threads)
    return float(np.diff(times)[0] / steps * np.ceil(max(map(len, san.pools)) / ROWS))
