"""Synthetic posts on four subjects with disjoint vocabularies."""

import random

from models.core.results import Post
from tests.support.events import make_event

WORDS_BY_SUBJECT = {
    "tea": "oolong sencha kettle teapot steep leaves matcha infuser",
    "bikes": "saddle pedal chain brake spoke tyre derailleur helmet",
    "stars": "telescope nebula comet orbit eclipse galaxy planet lens",
    "wool": "yarn needle stitch purl scarf merino knit loom",
}


def make_subject_events(subjects, thread_count, *, first_id=0, posts_per_thread=6, tagged=False):
    """Return the events of `thread_count` threads, which cycle through `subjects`.

    Each subject has its own room and four users. `first_id` is the first event's id and the random
    seed. If `tagged` is true, each post has its subject as a tag.
    """
    rng, events = random.Random(first_id), []
    for thread in range(thread_count):
        subject = subjects[thread % len(subjects)]
        for _ in range(posts_per_thread):
            events.append(
                make_event(
                    first_id + len(events),
                    f"{subject}-fan-{rng.choice('abcd')}",
                    " and the ".join(rng.sample(WORDS_BY_SUBJECT[subject].split(), 4)),
                    room=subject,
                    thread=f"{first_id}-{thread}",
                    tags=(subject,) if tagged else (),
                )
            )
    return events


def events_to_posts(events):
    """Wrap each of `events` in a `Post` that is its own conversation."""
    return [
        Post(item.community, item.room, item.id, item.ts, item.user, None, 1, item.id, None, item)
        for item in events
    ]


def find_subject(words):
    """Return the subject whose vocabulary contains all `words`, or None."""
    return next(
        (
            name
            for name, vocabulary in WORDS_BY_SUBJECT.items()
            if set(words) <= set(vocabulary.split())
        ),
        None,
    )
