-- +goose Up

-- A sweep finds what is past its retention without reading what is not.
CREATE INDEX operations_by_time ON operations (at);
CREATE INDEX audit_by_time ON audit (at);
CREATE INDEX tombstones ON records (scope, revision) WHERE doc IS NULL;
CREATE INDEX outbox_by_age ON outbox (due, created);

-- The GPUs that work leaves idle on hosts that count as used.
ALTER TABLE levels ADD COLUMN spare_gpus INTEGER NOT NULL DEFAULT 0;
ALTER TABLE host_levels ADD COLUMN spare_gpus INTEGER NOT NULL DEFAULT 0;

-- What each user's jobs, or each namespace's pods, have of an account's hosts.
CREATE TABLE user_levels (
    account BIGINT NOT NULL,
    name    TEXT NOT NULL,
    at      BIGINT NOT NULL,
    hosts   INTEGER NOT NULL,
    gpus    INTEGER NOT NULL,
    PRIMARY KEY (account, name, at)
);

-- An account of slices counts those, and so many of them make a host.
ALTER TABLE accounts ADD COLUMN slice_type TEXT NOT NULL DEFAULT '';
ALTER TABLE accounts ADD COLUMN per_host INTEGER NOT NULL DEFAULT 0;

-- What each borrower has of an account's hosts. A spot instance has no user's name, and a user may stand for no project.
CREATE TABLE loan_levels (
    account  BIGINT NOT NULL,
    host     TEXT NOT NULL,
    project  TEXT NOT NULL,
    name     TEXT NOT NULL,
    refunded INTEGER NOT NULL,
    at       BIGINT NOT NULL,
    gpus     INTEGER NOT NULL,
    PRIMARY KEY (account, host, project, name, refunded, at)
);

-- What keeps an address from being mailed by two replicas at once, or too often. Times are on the real clock.
CREATE TABLE mailboxes (
    queue      TEXT PRIMARY KEY,
    held_until BIGINT NOT NULL,
    rested_at  BIGINT NOT NULL
);

-- The console's forms that have been sent, so that none acts twice. The outcome is empty while one is
-- being carried out, and is then encrypted under a key that only its browser has. Times are on the real clock.
CREATE TABLE submissions (
    id      TEXT PRIMARY KEY,
    created BIGINT NOT NULL,
    outcome TEXT NOT NULL
);
CREATE INDEX submissions_by_age ON submissions (created);
