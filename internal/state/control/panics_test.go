package control

import (
	"strings"
	"testing"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/state"
)

func TestAPanicWhileRecordsAreReadIsAnError(t *testing.T) {
	s := newSite(t)
	tx, err := s.store.BeginRead(t.Context())
	s.must(err)
	defer tx.Rollback()
	err = tx.ChangesSince(t.Context(), east, 0, state.Kinds(), func([]record.Change) { panic("a bug") })
	if err == nil || !strings.Contains(err.Error(), "panic: a bug") {
		t.Errorf("the error is %v", err)
	}
}
