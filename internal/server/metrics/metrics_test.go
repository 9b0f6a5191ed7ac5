package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestACollectorsPanicIsAnErrorAndIsNotShown(t *testing.T) {
	withNoState, w := New(nil), httptest.NewRecorder()
	err := withNoState.Serve(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	if err == nil || !strings.Contains(err.Error(), "goroutine") || w.Body.Len() > 0 {
		t.Errorf("the error is %v, and the caller is shown %q", err, w.Body)
	}
}
