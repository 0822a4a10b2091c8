"""A typical Faust app: it counts posts by room, with a typed record and a Table update per post.

python faust_counter.py HOST:PORT TOPIC COUNT... prints a line on reaching each COUNT.
"""

import sys

import faust

address, topic_name, report_counts = sys.argv[1], sys.argv[2], set(map(int, sys.argv[3:]))


class PostRecord(faust.Record):
    id: str
    ts: str
    community: str
    room: str
    user: str
    text: str = ""


app = faust.App(
    f"{topic_name}.faust", broker=f"kafka://{address}", web_enabled=False, topic_partitions=1
)
room_counts = app.Table("counts", default=int)


@app.agent(app.topic(topic_name, value_type=PostRecord))
async def count_posts(posts):
    async for post_count, post in posts.enumerate(1):
        room_counts[post.room] += 1
        if post_count in report_counts:
            # The changelog is this app's output, as the results topic is a worker's.
            await app.producer.flush()
            print(f"Counted {sum(room_counts.values())}.", flush=True)


faust.Worker(app, loglevel="critical", redirect_stdouts=False).execute_from_commandline()
