"""Check that the readers lose no posts, against a count that shares no code with them.

python -m benchmarks.readers PATH...
"""

import csv
import gzip
import io
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import typer

from benchmarks.tables import print_table
from tests.support.processes import HUBBUB_COMMAND


def main(paths: list[Path]) -> None:
    """Print both post counts for each of PATHS, and exit with 1 if any differ."""
    rows = [
        (path.name, count_converted_posts(path), count_posts_independently(path)) for path in paths
    ]
    print_table(["Log", "Posts converted>", "Posts counted apart>"], rows)
    sys.exit(any(actual != expected for _, actual, expected in rows))


def count_converted_posts(path: Path) -> int:
    """Return the number of posts that `convert` outputs for `path`."""
    command = [*HUBBUB_COMMAND, "convert", str(path), "--date", "2000-01-01"]
    stdout = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return sum(map(is_post_line, stdout.splitlines()))


def count_posts_independently(path: Path) -> int:
    """Count the posts in the file or directory `path`, without the readers."""
    if path.is_dir():
        return sum(map(count_posts_independently, path.iterdir()))
    if path.suffix == ".zip":
        return count_slack_posts(zipfile.ZipFile(path))
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    text = data.decode("utf-8-sig", "replace")
    if ".xml" in path.suffixes:
        return len(re.findall(r'<row Id="\d+" (?:PostTypeId="[12]"|PostId=)', text))
    if ".csv" in path.suffixes:
        return len(set(map(tuple, csv.reader(io.StringIO(text))))) - 1
    if ".jsonl" in path.suffixes:
        return sum(map(is_post_line, text.removesuffix("\n").split("\n")))
    if ".json" in path.suffixes:
        export = json.loads(text)
        posts = export.get("post_stream", {}).get("posts", [])
        for chat in export.get("chats", {}).get("list", [export]):
            posts += [
                message for message in chat.get("messages", []) if message["type"] != "service"
            ]
        return len(set(map(json.dumps, posts)))
    irc_post_pattern = (
        r"(?m)^(?:\[?[\d:]+\]? +(?:<|\* |-[^!\s]+- )|@\S+ \S+ PRIVMSG |=== \S+ (?!\[|is now k))"
    )
    return len(re.findall(irc_post_pattern, text))


def is_post_line(line: str | bytes) -> bool:
    """Return whether `line`, a Matrix event or a hubbub event in JSON, is a post."""
    record = json.loads(line)
    if "sender" in record:
        return record["type"] == "m.room.message" and "m.new_content" not in record["content"]
    return record.get("kind", "post") == "post"


def count_slack_posts(archive: zipfile.ZipFile) -> int:
    day_files = (name for name in archive.namelist() if re.search(r"/[\d-]{10}\.json$", name))
    subtypes = (
        message.get("subtype", "")
        for name in day_files
        for message in json.loads(archive.read(name))
    )
    return sum(not re.match("channel_|pinned_|bot_add|bot_remove", subtype) for subtype in subtypes)


if __name__ == "__main__":
    typer.run(main)
