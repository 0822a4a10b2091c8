"""A typical Quix Streams app: it counts posts by room, with a state update per post.

python quix_counter.py HOST:PORT TOPIC COUNT... prints a line on reaching each COUNT.
"""

import itertools
import sys

from quixstreams import Application

address, topic_name, report_counts = sys.argv[1], sys.argv[2], set(map(int, sys.argv[3:]))
post_counter = itertools.count(1)


def count_post(post, state):
    state.set(post["room"], state.get(post["room"], 0) + 1)
    if (post_count := next(post_counter)) in report_counts:
        print(f"Counted {post_count}.", flush=True)


app = Application(
    address, consumer_group=f"{topic_name}.quix", auto_offset_reset="earliest", loglevel="ERROR"
)
app.dataframe(app.topic(topic_name)).update(count_post, stateful=True)
app.run()
