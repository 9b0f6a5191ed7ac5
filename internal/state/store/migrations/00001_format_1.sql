-- +goose Up

-- A scope is a zone, or 'global'. Raising its revision is the lock between writers.
CREATE TABLE scopes (
    name     TEXT PRIMARY KEY,
    revision BIGINT NOT NULL,
    now      BIGINT NOT NULL
);

-- Every live object, as a domain document. A NULL document is a tombstone, which
-- tells a server that is behind what to forget.
CREATE TABLE records (
    scope    TEXT NOT NULL,
    kind     TEXT NOT NULL,
    key      TEXT NOT NULL,
    revision BIGINT NOT NULL,
    doc      TEXT,
    PRIMARY KEY (scope, kind, key)
);
CREATE INDEX records_by_revision ON records (scope, revision);

CREATE TABLE operations (
    project     TEXT NOT NULL,
    scope       TEXT NOT NULL,
    name        TEXT NOT NULL,
    id          BIGINT NOT NULL,
    at          BIGINT NOT NULL,
    request_key TEXT,
    doc         TEXT NOT NULL,
    PRIMARY KEY (project, scope, name)
);
CREATE UNIQUE INDEX operations_by_request ON operations (project, scope, request_key) WHERE request_key IS NOT NULL;

-- The id rises with the real clock. The time is the one that the rules saw.
CREATE TABLE audit (
    id      TEXT PRIMARY KEY,
    at      BIGINT NOT NULL,
    actor   TEXT NOT NULL,
    method  TEXT NOT NULL,
    project TEXT NOT NULL,
    target  TEXT NOT NULL,
    refusal TEXT NOT NULL,
    changes TEXT NOT NULL
);

-- The history of each reservation's counts, with a row wherever one changed.
CREATE TABLE levels (
    reservation BIGINT NOT NULL,
    at          BIGINT NOT NULL,
    reserved    INTEGER NOT NULL,
    assured     INTEGER NOT NULL,
    used        INTEGER NOT NULL,
    PRIMARY KEY (reservation, at)
);
