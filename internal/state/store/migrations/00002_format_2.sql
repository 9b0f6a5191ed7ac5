-- +goose Up

-- Deletions up to this revision have left no tombstone. A server that is further behind loads the scope anew.
ALTER TABLE scopes ADD COLUMN horizon BIGINT NOT NULL DEFAULT 0;

-- The ledger that usage is reckoned from. An account is a running reservation or, with no
-- name, an instance outside any. Its counts are in levels, under its id.
CREATE TABLE accounts (
    id      BIGINT PRIMARY KEY,
    zone    TEXT NOT NULL,
    project TEXT NOT NULL,
    name    TEXT NOT NULL,
    pool    TEXT NOT NULL,
    gpus    INTEGER NOT NULL,
    closed  BIGINT NOT NULL
);

ALTER TABLE levels ADD COLUMN idle INTEGER NOT NULL DEFAULT 0;
UPDATE levels SET idle = assured - used WHERE assured > used;

CREATE TABLE host_levels (
    account   BIGINT NOT NULL,
    host      TEXT NOT NULL,
    at        BIGINT NOT NULL,
    delivered INTEGER NOT NULL,
    used      INTEGER NOT NULL,
    PRIMARY KEY (account, host, at)
);

-- Webhooks' messages that have not arrived yet. Times are on the real clock.
CREATE TABLE outbox (
    id       TEXT PRIMARY KEY,
    webhook  TEXT NOT NULL,
    created  BIGINT NOT NULL,
    due      BIGINT NOT NULL,
    attempts INTEGER NOT NULL,
    failure  TEXT NOT NULL,
    payload  TEXT NOT NULL
);
CREATE INDEX outbox_by_due ON outbox (webhook, due, id);
