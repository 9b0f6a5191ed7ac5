package store

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/testing/testdb"
)

func TestASweepReadsOnlyWhatItRemoves(t *testing.T) {
	s, err := Open(t.Context(), Place{Data: t.TempDir()}, false)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	indexes := map[string]expiry{
		"operations_by_time": oldOperations, "audit_by_time": oldAudit, "outbox_by_age": oldMessages, "tombstones": oldTombstones,
	}
	for index, old := range indexes {
		args := []any{1, 1}[:strings.Count(old.find, "$")]
		plan, err := collect(t.Context(), s, func(rows *sql.Rows) ([]any, error) { return scanAll(rows, 4) }, `EXPLAIN QUERY PLAN `+old.find, args...)
		if text := fmt.Sprint(plan); err != nil || len(plan) != 1 || !strings.Contains(text, "SEARCH") || !strings.Contains(text, "INDEX "+index) {
			t.Errorf("%s: %s, %v", old.find, text, err)
		}
	}
}

func TestASweepRemovesMoreThanOneBatch(t *testing.T) {
	ctx := t.Context()
	s, err := Open(ctx, Place{Data: t.TempDir(), URL: testdb.URL(t, "")}, false)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	const cutoff = 2*sweepBatch + 1
	err = s.Update(ctx, func(tx *Tx) (err error) {
		for at := range timeline.Time(cutoff + 1) {
			err = tx.PutAudit(ctx, AuditEvent{At: at})
		}
		return err
	})
	if err == nil {
		err = s.Sweep(ctx, timeline.Time(cutoff).Add(keepAudit), 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	if left, err := s.Audit(ctx, AuditQuery{Limit: 2}); len(left) != 1 || left[0].At != cutoff {
		t.Errorf("left %v, %v", left, err)
	}
}
