package apitest

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/api/compute"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/state/store"
	"github.com/berth/berth/internal/wire/berthv1"
)

// The handler is called directly, so that the caller can hang up at an exact moment.
func TestListsAndBatchesStopWithTheirCaller(t *testing.T) {
	t.Parallel()
	data, log := t.TempDir(), slog.New(slog.DiscardHandler)
	b := production(t, server.Config{Data: data})
	b.reserve("r", 1, "").ok()
	b.stop()
	db, err := store.Open(t.Context(), place(t, data), false)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	c, err := control.Open(t.Context(), db, control.Config{Log: log})
	if err != nil {
		t.Fatal(err)
	}
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	var statuses []int
	api := compute.New(compute.Config{
		Control: c, Log: log,
		Identify: func(*http.Request) (iam.Caller, error) { return iam.TheOperator, nil },
		Observe: func(call berthv1.Call) {
			statuses = append(statuses, call.Status)
			hangUp()
		},
	})

	parts := strings.Repeat("--b\n\nGET "+inZone+"/reservations\n", 10) + "--b--\n"
	request := httptest.NewRequestWithContext(ctx, http.MethodPost, "/batch/compute/v1", strings.NewReader(parts))
	request.Header.Set("Content-Type", "multipart/mixed; boundary=b")
	api.ServeHTTP(httptest.NewRecorder(), request)
	for _, query := range []string{"filter=name%3Dr", "orderBy=creationTimestamp+desc"} {
		api.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, inZone+"/reservations?"+query, nil))
	}
	if want := []int{200, 503, 503}; !slices.Equal(statuses, want) {
		t.Errorf("statuses = %v, want %v: one part of the batch, and neither list", statuses, want)
	}
}
