-- +goose Up

-- A sweep finds what is past its retention without reading what is not.
CREATE INDEX operations_by_time ON operations (at);
CREATE INDEX audit_by_time ON audit (at);
CREATE INDEX tombstones ON records (scope, revision) WHERE doc IS NULL;
CREATE INDEX outbox_by_age ON outbox (due, created);
