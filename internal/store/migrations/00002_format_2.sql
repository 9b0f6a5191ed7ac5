-- +goose Up

-- Deletions up to this revision have left no tombstone. A server that is further behind loads the scope anew.
ALTER TABLE scopes ADD COLUMN horizon BIGINT NOT NULL DEFAULT 0;
