-- Whether an event is stored under a variant of its id, because another event had the id first.
ALTER TABLE rooms ADD COLUMN has_variant_ids INTEGER NOT NULL DEFAULT 0;
UPDATE rooms SET has_variant_ids = 1 WHERE room IN (SELECT room FROM events WHERE instr(id, '~~'));

-- The time zone in which logs were read, from event `first_seq` on. Unknown before the first row.
CREATE TABLE timezones (
    first_seq INTEGER PRIMARY KEY,
    name TEXT NOT NULL
);

-- Digests of the room names and thread titles of forgotten users. See models/core/redactions.py.
CREATE TABLE redactions (
    community TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (community, digest)
) WITHOUT ROWID;

-- Every event up to `seq` had arrived by `received`. Stored events count from this migration.
CREATE TABLE arrivals (
    seq INTEGER PRIMARY KEY,
    received REAL NOT NULL
);
INSERT INTO arrivals SELECT seq, unixepoch() FROM events ORDER BY seq DESC LIMIT 1;

-- `rejected` keeps only the latest lines. This counts all of them.
CREATE TABLE rejected_total (line_count INTEGER NOT NULL);
INSERT INTO rejected_total SELECT count(*) FROM rejected;

-- The checksums of erased rejected lines, which are never stored again, whatever their source.
CREATE TABLE erased_lines (checksum INTEGER PRIMARY KEY);
INSERT INTO erased_lines
    SELECT DISTINCT checksum FROM rejected WHERE cause = 'erased' AND checksum != 0;

-- Each destination's lifetime counts. Retention deletes rows of `deliveries`, and never these.
CREATE TABLE delivery_totals (
    destination TEXT PRIMARY KEY,
    sent INTEGER NOT NULL,
    refused INTEGER NOT NULL
);
INSERT INTO delivery_totals
SELECT destination, sum(messages), sum(refusals) FROM deliveries GROUP BY destination;

-- Version 1 accepted a timestamp that rounds up to the year 10000, which Python cannot represent.
UPDATE events SET ts = 253402300799, event = json_set(event, '$.ts', '9999-12-31T23:59:59Z')
WHERE room IN (SELECT room FROM rooms) AND ts > 253402300799;

-- Version 1 stored each event as a JSON document, which repeated the other columns.
ALTER TABLE events RENAME TO document_events;
-- The event log, with a column for each of `DECISION_FIELDS`. See streams/store/event_rows.py.
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, -- order of arrival
    room INTEGER NOT NULL REFERENCES rooms,
    id TEXT NOT NULL,
    ts REAL NOT NULL,
    kind TEXT NOT NULL DEFAULT 'post',
    user TEXT NOT NULL,
    parent TEXT,
    confidence REAL,
    conversation TEXT,
    topic INTEGER,
    extra TEXT, -- a JSON object with the event's other fields, or NULL if it has none
    text TEXT,
    UNIQUE (room, id)
);
INSERT INTO events
SELECT seq, room, id, ts, kind, user, parent, confidence, conversation, topic,
    nullif(json_remove(
        iif(abs(ts) < 1 << 33, json_remove(event, '$.ts'), event),
        '$.community', '$.room', '$.id', '$.kind', '$.user', '$.text'
    ), '{}'),
    event ->> 'text'
FROM document_events ORDER BY seq;
DROP TABLE document_events;
-- No index may call a function: each insert would then copy its pages to a statement journal.
CREATE INDEX events_by_time ON events (room, ts);
CREATE INDEX events_by_user ON events (user);
CREATE INDEX verdicts_by_user ON events (user) WHERE kind IN ('ban', 'verdict');
CREATE INDEX events_with_renames ON events (room) WHERE kind = 'rename';

-- Timelines are computed from the events.
DELETE FROM views WHERE type = 'timeline';
