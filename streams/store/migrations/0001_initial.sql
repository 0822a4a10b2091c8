-- Times are seconds since the epoch. Documents are JSON.

CREATE TABLE rooms (
    room INTEGER PRIMARY KEY,
    community TEXT NOT NULL,
    name TEXT NOT NULL, -- empty for the operator's events, which have no room
    posts INTEGER NOT NULL DEFAULT 0,
    last_seq INTEGER NOT NULL DEFAULT 0,
    UNIQUE (community, name)
);

-- The event log, with the models' results for each post: one table is a third faster than two.
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, -- order of arrival
    room INTEGER NOT NULL REFERENCES rooms,
    id TEXT NOT NULL,
    ts REAL NOT NULL,
    kind TEXT NOT NULL,
    user TEXT NOT NULL,
    event TEXT NOT NULL,
    parent TEXT,
    confidence REAL,
    conversation TEXT,
    topic INTEGER,
    UNIQUE (room, id)
);
CREATE INDEX events_by_time ON events (room, ts);
CREATE INDEX events_by_user ON events (user);
CREATE INDEX events_with_verdicts ON events (room) WHERE kind IN ('ban', 'verdict');
CREATE INDEX verdicts_by_user ON events (user) WHERE kind IN ('ban', 'verdict');
CREATE INDEX events_with_renames ON events (room) WHERE kind = 'rename';

-- Post counts by room and ten-minute slot: counting a busy room's events is too slow for a page.
CREATE TABLE activity (
    room INTEGER NOT NULL REFERENCES rooms,
    slot INTEGER NOT NULL, -- ts / 600
    posts INTEGER NOT NULL,
    PRIMARY KEY (room, slot)
) WITHOUT ROWID;

CREATE TABLE alerts (
    community TEXT NOT NULL,
    id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    opened REAL NOT NULL,
    alert TEXT NOT NULL,
    PRIMARY KEY (community, id)
);
CREATE INDEX alerts_by_time ON alerts (community, opened, id);
CREATE INDEX alerts_by_close ON alerts (community, unixepoch(alert ->> 'closes'));

CREATE TABLE views (
    community TEXT NOT NULL,
    type TEXT NOT NULL,
    key TEXT NOT NULL,
    view TEXT NOT NULL,
    PRIMARY KEY (community, type, key)
);

CREATE TABLE snapshots (
    community TEXT PRIMARY KEY,
    seq INTEGER NOT NULL, -- the last event that it includes
    snapshot BLOB NOT NULL
);

-- The latest result of each analysis.
CREATE TABLE analyses (
    community TEXT NOT NULL,
    name TEXT NOT NULL,
    revision TEXT NOT NULL, -- the state of the community's posts that it was computed from
    computed REAL NOT NULL,
    result TEXT NOT NULL,
    PRIMARY KEY (community, name)
);

CREATE TABLE rejected (
    source TEXT NOT NULL,
    line_number INTEGER NOT NULL,
    cause TEXT NOT NULL,
    line TEXT NOT NULL,
    received REAL NOT NULL,
    checksum INTEGER NOT NULL, -- CRC-32 of the line, which identifies it after erasure
    UNIQUE (source, line_number, checksum)
);

-- The pending vacuum steps, which remove erased values from the files.
CREATE TABLE scrubbing (step TEXT PRIMARY KEY);

-- The operator's events, queued for the process that runs the monitor.
CREATE TABLE inbox (
    seq INTEGER PRIMARY KEY,
    event TEXT NOT NULL
);

-- The delivery state of each alert by destination. It is pending while `revision > done_revision`.
CREATE TABLE deliveries (
    destination TEXT NOT NULL,
    community TEXT NOT NULL,
    id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    level INTEGER NOT NULL, -- of severity
    done_revision INTEGER NOT NULL DEFAULT -1,
    done_level INTEGER NOT NULL DEFAULT -1,
    due REAL NOT NULL DEFAULT 0, -- the earliest time for an update
    messages INTEGER NOT NULL DEFAULT 0,
    refusals INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0, -- since the last message
    UNIQUE (destination, community, id)
);
CREATE INDEX deliveries_owed ON deliveries (destination) WHERE revision > done_revision;

-- The outcome of each destination's latest response.
CREATE TABLE destinations (
    destination TEXT PRIMARY KEY,
    paused_until REAL NOT NULL,
    problem TEXT
);

-- The recorder's offset in each partition. A recreated topic has a new id.
CREATE TABLE kafka_offsets (
    topic_id TEXT NOT NULL,
    partition INTEGER NOT NULL,
    next_offset INTEGER NOT NULL,
    -- The events topic's offset after the last `forget`. An earlier view may name that user.
    forget_position INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (topic_id, partition)
);

-- The read offset of each followed log.
CREATE TABLE bookmarks (
    bookmark INTEGER PRIMARY KEY,
    origin TEXT NOT NULL, -- its path before any rotation
    opened REAL NOT NULL,
    first_day TEXT, -- for a log whose timestamps have no date
    length INTEGER NOT NULL DEFAULT 0,
    checksum INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX bookmarks_by_origin ON bookmarks (origin);

-- The latest report of the running monitor on its sources.
CREATE TABLE health (
    only_row INTEGER PRIMARY KEY,
    reported REAL NOT NULL,
    sources TEXT NOT NULL
);
