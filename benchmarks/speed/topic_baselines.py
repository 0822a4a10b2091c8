"""Benchmark of the topic models against gensim, scikit-learn and tomotopy, on one thread."""

from pathlib import Path

from gensim.models import LdaModel
from threadpoolctl import threadpool_limits

from benchmarks.logs import read_events
from benchmarks.speed.context import BenchmarkContext
from benchmarks.tables import print_table
from benchmarks.topics.adapters import (
    TOPIC_COUNT,
    build_document_term_matrix,
    collect_posts,
    make_scikit_learn_lda,
    make_tomotopy_lda,
    prepare_batches,
    run_online_model,
    split_into_documents,
)
from benchmarks.usage import measure_cpu_s
from models.batch import Batch
from models.text.bag_of_words import build_post_bags
from models.topics.fit import GibbsSampler, Tagged, build_tagged_corpus

_WARMUP_SWEEPS = 50
_TIMED_SWEEPS = 20
_MAX_EVENTS = 100_000


def benchmark_topic_models(context: BenchmarkContext) -> None:
    """Print posts per CPU second for online models, and words per CPU second for batch sweeps.

    hubbub's input is the tokens that its models share. The baselines get prebuilt bags of words.
    """
    columns = [_measure_rates(log, context.scale_size(_MAX_EVENTS)) for log in context.logs]
    print_table(
        ["Model", *(f"{log.name}>" for log in context.logs)],
        ((model, *(round(column[model]) for column in columns)) for model in columns[0]),
    )


def _measure_rates(log: Path, max_events: int) -> dict[str, float]:
    """Return each model's throughput on the first `max_events` events of `log`, by row label."""
    batches = prepare_batches(read_events(log)[:max_events])
    posts = collect_posts(batches)
    tagged_posts = build_tagged_corpus(posts, build_post_bags([post.event for post in posts]))
    with threadpool_limits(1):
        online_times_s = _time_online_models(batches, tagged_posts)
        sweep_times_s = _time_batch_sweeps(tagged_posts)
    word_count = len(tagged_posts.corpus.words)
    return {
        **{f"{name}, posts a second": len(posts) / cpu_s for name, cpu_s in online_times_s.items()},
        **{f"{name}, words a second": word_count / cpu_s for name, cpu_s in sweep_times_s.items()},
    }


def _time_online_models(batches: list[Batch], tagged_posts: Tagged) -> dict[str, float]:
    """Return each online model's CPU seconds for one pass over the posts."""
    corpus, words_by_id = tagged_posts.corpus, dict(enumerate(tagged_posts.spellings))
    documents = [[(word, 1) for word in words] for words in split_into_documents(corpus)]
    matrix, lda = build_document_term_matrix(corpus), make_scikit_learn_lda(corpus.post_count, 0)
    run_online_model(batches)  # Loads the kernels.
    return {
        "hubbub, live": measure_cpu_s(run_online_model, batches),
        "gensim LdaModel": measure_cpu_s(
            lambda: LdaModel(documents, TOPIC_COUNT, words_by_id, eval_every=0)
        ),
        "scikit-learn online LDA": measure_cpu_s(lda.partial_fit, matrix),
    }


def _time_batch_sweeps(tagged_posts: Tagged) -> dict[str, float]:
    """Return each Gibbs sampler's mean CPU seconds per sweep, after `_WARMUP_SWEEPS` sweeps."""
    sampler, baseline = (
        GibbsSampler(tagged_posts, TOPIC_COUNT),
        make_tomotopy_lda(tagged_posts.corpus, 0),
    )
    sampler.run(_WARMUP_SWEEPS)
    baseline.train(_WARMUP_SWEEPS, workers=1)
    hubbub_s = measure_cpu_s(sampler.run, _TIMED_SWEEPS)
    baseline_s = measure_cpu_s(lambda: baseline.train(_TIMED_SWEEPS, workers=1))
    return {"hubbub, batch": hubbub_s / _TIMED_SWEEPS, "tomotopy LDA": baseline_s / _TIMED_SWEEPS}
