"""The leak in the public SAN scripts, shown as a warning: one fold's model teaches every fold.

That teacher has trained on the test rows of the other folds. Only the table `teacher-leak` comes here.
"""

import numpy as np
import torch

from san_search.support.settings import Settings
from san_search.text.methods.committee import Committee
from san_search.text.task.jackknife import RowBlocks
from san_search.text.task.trainer import TextTrainer
from san_search.text.training.loop import Training
from san_search.text.training.validation import TrainingData
from trainables.trainer import Grant


class LeakingTrainer(TextTrainer):
    def __init__(
        self,
        settings: Settings,
        grant: Grant,
        data: TrainingData,
        blocks: RowBlocks,
        logits: np.ndarray,
        features: np.ndarray,
    ) -> None:
        """Replace the teacher by the `logits` and `features` that another fold's model gave the unlabeled rows."""
        super().__init__(settings, grant, data, blocks)
        assert isinstance(self.fitting, Training)
        method, device = self.fitting.method, self.fitting.device
        answers = torch.tensor(logits, device=device), torch.tensor(features, device=device)
        for student in method.members if isinstance(method, Committee) else [method]:
            student.ask = lambda teacher: answers  # type: ignore[attr-defined]
