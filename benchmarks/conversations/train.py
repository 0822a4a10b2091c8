"""Train the conversation model's weights. Requires the `train` extra.

python -m benchmarks.conversations.train DATA/ubuntu-train
python -m benchmarks.conversations.train DATA/ubuntu-train --fold 0
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer

from benchmarks.conversations.corpus import LabelledLog, read_corpus
from benchmarks.conversations.dataset import make_training_log
from benchmarks.conversations.evaluation import print_metrics
from benchmarks.conversations.fitting import (
    FINE_TUNING_PHASE,
    STUDENT_PHASE,
    TEACHER_PHASE,
    fit_network,
)
from benchmarks.conversations.network import LinkScorer
from benchmarks.conversations.pseudo_labels import add_pseudo_labels
from benchmarks.conversations.vocabulary import build_vocabulary
from models.conversations.weights import (
    DEFAULT_WEIGHTS_PATH,
    NetworkWeights,
    Weights,
    save_weights,
)

_FOLD_COUNT = 4
_TEACHER_COUNT = 2

_FoldOption = Annotated[
    int | None,
    typer.Option(
        min=0, max=_FOLD_COUNT - 1, help="Hold out this quarter of the logs, and evaluate on it."
    ),
]


def main(
    corpus: Path,
    output_path: Annotated[Path | None, typer.Option("--out")] = None,
    fold: _FoldOption = None,
    seed: int = 0,
) -> None:
    """Train on CORPUS: the path of two files, without `.events.jsonl.gz` and `.gold.jsonl.gz`.

    With neither --out nor --fold, overwrite the shipped weights.
    """
    logs = read_corpus(corpus)
    training_split = [log for index, log in enumerate(logs) if index % _FOLD_COUNT != fold]
    weights = train_weights(training_split, seed)
    if output_path or fold is None:
        save_weights(weights, output_path or DEFAULT_WEIGHTS_PATH)
    if fold is not None:
        print_metrics({f"Fold {fold}": logs[fold::_FOLD_COUNT]}, weights)


def train_weights(logs: Sequence[LabelledLog], seed: int) -> Weights:
    """Return weights trained on `logs` by self-training, with all randomness from `seed`.

    Teacher networks train on the gold labels and pseudo-label the other posts. A student network
    trains on both kinds of label, and is then fine-tuned on the gold labels.
    """
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    vocabulary = build_vocabulary(logs)
    untrained_weights = Weights(vocabulary, NetworkWeights.make_array(1))
    gold_logs = [
        make_training_log(log_id, log, untrained_weights) for log_id, log in enumerate(logs, 1)
    ]

    teachers = [
        fit_network(LinkScorer(len(logs)), gold_logs, vocabulary, TEACHER_PHASE, rng)
        for _ in range(_TEACHER_COUNT)
    ]
    student = LinkScorer(len(logs))
    pseudo_labelled_logs = [add_pseudo_labels(log, teachers) for log in gold_logs]
    fit_network(student, pseudo_labelled_logs, vocabulary, STUDENT_PHASE, rng)
    return fit_network(student, gold_logs, vocabulary, FINE_TUNING_PHASE, rng)


if __name__ == "__main__":
    typer.run(main)
