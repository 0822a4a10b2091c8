"""Adapters that give hubbub's topic models and the third-party baselines the same input."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse
lazy import tomotopy
lazy from sklearn.decomposition import LatentDirichletAllocation

from models.batch import Batch
from models.conversations.model import ConversationModel
from models.core.events import Event
from models.core.results import Post
from models.features.time_resolution import TimeResolutionModel
from models.topics.corpus import Corpus
from models.topics.model import OnlineTopicModel

TOPIC_COUNT = 50
_EVENTS_PER_BATCH = 2000


def prepare_batches(events: Sequence[Event]) -> list[Batch]:
    """Split `events` into batches, and run the models that precede the topic model on them."""
    upstream_models = TimeResolutionModel("bench"), ConversationModel("bench")
    batches = [
        Batch(events[start : start + _EVENTS_PER_BATCH])
        for start in range(0, len(events), _EVENTS_PER_BATCH)
    ]
    for batch in batches:
        for model in upstream_models:
            model.update(batch)
    return batches


def run_online_model(batches: Iterable[Batch]) -> OnlineTopicModel:
    """Return a new online topic model updated with `batches`, whose `topics` it overwrites."""
    model = OnlineTopicModel("bench")
    for batch in batches:
        model.update(batch)
    return model


def collect_posts(batches: Iterable[Batch]) -> list[Post]:
    """Return the posts in `batches`, with their conversations and topics but no parents."""
    return [
        Post(
            event.community,
            event.room,
            event.id,
            event.ts,
            event.user,
            None,
            1.0,
            conversation,
            topic,
            event,
        )
        for batch in batches
        for event, conversation, topic in zip(
            batch.events, batch.conversations, batch.list_topics(), strict=True
        )
        if event.kind == "post"
    ]


def split_into_documents(corpus: Corpus) -> list[list[int]]:
    """Return the word ids of each post in `corpus`."""
    return [corpus.words[start:end].tolist() for start, end in pairwise(corpus.word_offsets)]


def build_document_term_matrix(corpus: Corpus) -> sparse.csr_array:
    """Return the (posts, words) document-term matrix of `corpus`."""
    return sparse.csr_array((np.ones(len(corpus.words)), corpus.words, corpus.word_offsets))


def make_tomotopy_lda(corpus: Corpus, seed: int) -> tomotopy.LDAModel:
    """Return an untrained tomotopy LDA over `corpus`. With its defaults it optimises α too."""
    model = tomotopy.LDAModel(k=TOPIC_COUNT, seed=seed)
    for word_ids in split_into_documents(corpus):
        model.add_doc([str(word_id) for word_id in word_ids])
    return model


def make_scikit_learn_lda(post_count: int, seed: int) -> LatentDirichletAllocation:
    """Return an untrained online LDA for a stream of `post_count` posts: it makes one pass."""
    return LatentDirichletAllocation(
        TOPIC_COUNT,
        learning_method="online",
        max_iter=1,
        total_samples=post_count,
        random_state=seed,
    )
