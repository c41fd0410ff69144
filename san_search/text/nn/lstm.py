"""The recurrent text encoder: embeddings, one LSTM, and its state after each text's last token."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence

from san_search.text.data.features import Bags
from san_search.text.nn.inputs import PackedTokens
from san_search.text.nn.rows import WeightRows

#: On a CPU, texts of similar length run together in groups of this many.
GROUP = 64


class TextLstm(nn.Module):
    """An LSTM encoder. With `max_tokens` above 0, it reads a longer text's beginning and end. An empty text gives 0."""

    def __init__(self, words: int, embedding_size: int, size: int, max_tokens: int) -> None:
        super().__init__()
        self.embedding = WeightRows(torch.zeros(words, embedding_size))
        self.lstm, self.width, self.max_tokens = nn.LSTM(embedding_size, size), size, max_tokens
        with torch.no_grad():
            # The forget gate starts open, or the beginning of a review would take many epochs to have an effect.
            self.lstm.get_parameter("bias_hh_l0")[size : 2 * size] += 3

    def forward(self, texts: Bags | PackedTokens) -> Tensor:
        if isinstance(texts, Bags):
            distinct, found = np.unique(np.append(texts.ids, np.int32(0)), return_inverse=True)
            words, ids, whole = self.embedding.rows(distinct), torch.from_numpy(found), np.diff(texts.offsets)
        else:
            words, ids = self.embedding.weight, texts.ids
            whole = torch.bincount(texts.owners, minlength=texts.texts + 1)[:-1].cpu().numpy()
        lengths = np.minimum(whole, self.max_tokens or whole)
        starts, order = np.cumsum(whole) - whole, np.argsort(lengths, kind="stable")
        groups = np.array_split(order, -(-len(order) // GROUP) if words.is_cpu else 1)
        places = [_places(starts[group], whole[group], lengths[group]) for group in groups]
        flat = torch.from_numpy(np.concatenate([each.ravel() for each in places])).to(ids.device)
        vectors = F.embedding(ids[flat], words).split([each.size for each in places])
        states = [
            self._last_states(tokens.unflatten(0, each.shape), lengths[group])
            for tokens, each, group in zip(vectors, places, groups, strict=True)
        ]
        return torch.cat(states)[np.argsort(order)] * words.new_tensor(lengths > 0)[:, None]

    def _last_states(self, tokens: Tensor, lengths: np.ndarray) -> Tensor:
        """Run the LSTM on [place, text, embedding]. On a CPU, torch's fused kernel takes only padded texts."""
        ends = torch.from_numpy(lengths.clip(1))
        if tokens.is_cpu:
            return self.lstm(tokens)[0][ends - 1, torch.arange(len(ends))]
        return self.lstm(pack_padded_sequence(tokens, ends, enforce_sorted=False))[1][0][0]


def _places(starts: np.ndarray, whole: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return where each token that is read stands in the batch, as [place, text]. Padding points at the first."""
    place = np.arange(max(lengths.max(), 1))[:, None]
    return np.where(place < lengths, starts + place + (whole - lengths) * (place >= lengths // 2), 0)
