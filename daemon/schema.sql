-- Format 1. Times are epoch seconds; `value` and `body` are MessagePack (models/codec.py).

-- Source positions, model state and other single records.
CREATE TABLE state (key TEXT PRIMARY KEY, value BLOB NOT NULL);

-- A window's sets of authors (models/tally.py) are the union of its rows. `fresh` rows are not yet in its Counts.
CREATE TABLE sets (window INTEGER NOT NULL, source TEXT NOT NULL, fresh INTEGER NOT NULL, layers BLOB NOT NULL);
CREATE INDEX sets_by_window ON sets (window);
CREATE INDEX fresh_sets ON sets (window) WHERE fresh;

-- One matching post for each counted unit, bounded per bin. An erased text is empty.
CREATE TABLE samples (
    window INTEGER NOT NULL, signal TEXT NOT NULL, bin INTEGER NOT NULL, unit INTEGER NOT NULL,
    author INTEGER NOT NULL, id INTEGER NOT NULL, time REAL NOT NULL, text TEXT NOT NULL, stored REAL NOT NULL,
    UNIQUE (window, signal, bin, unit)
);
CREATE INDEX samples_by_post ON samples (id);

-- Hashes of deleted posts and forgotten authors, so that a replay cannot bring their texts back.
CREATE TABLE tombstones (hash INTEGER PRIMARY KEY, stored REAL NOT NULL);

-- Ready-made counts as they were read. Of two that differ the larger is kept, as a `conflict`.
CREATE TABLE given (
    time REAL NOT NULL, signal TEXT NOT NULL, bin INTEGER NOT NULL, count REAL NOT NULL, total REAL,
    of_authors INTEGER NOT NULL, conflict INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (time, signal, bin)
) WITHOUT ROWID;

CREATE TABLE ledger (
    source TEXT NOT NULL, outcome TEXT NOT NULL, reason TEXT NOT NULL, records INTEGER NOT NULL,
    PRIMARY KEY (source, outcome, reason)
) WITHOUT ROWID;

CREATE TABLE rejects (source TEXT NOT NULL, reason TEXT NOT NULL, sample TEXT NOT NULL, stored REAL NOT NULL);

-- Everything computed per window. `kind` names a record of daemon/results.py.
CREATE TABLE results (
    kind TEXT NOT NULL, signal TEXT NOT NULL, window INTEGER NOT NULL, value BLOB NOT NULL,
    UNIQUE (kind, signal, window)
);

CREATE TABLE incidents (
    id TEXT PRIMARY KEY, kind TEXT NOT NULL, signal TEXT NOT NULL, raised INTEGER NOT NULL,
    resolved INTEGER, score REAL NOT NULL, body BLOB NOT NULL,
    -- What analysts said of it.
    acknowledged INTEGER NOT NULL DEFAULT 0, silenced INTEGER NOT NULL DEFAULT 0, verdict INTEGER
);
CREATE INDEX incidents_by_time ON incidents (raised);

-- Every step of every incident, in order. Each subscriber and event stream keeps its own place in it.
CREATE TABLE outbox (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, incident TEXT NOT NULL,
    stored REAL NOT NULL, body BLOB NOT NULL
);

-- Analysts' labels on example posts, which train a signal's classifier.
CREATE TABLE labels (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, signal TEXT NOT NULL, post INTEGER NOT NULL,
    label INTEGER NOT NULL, stored REAL NOT NULL
);
