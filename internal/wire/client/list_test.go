package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

func answering(text string) *Client {
	return InProcess(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }))
}

func TestAStreamedListIsTheSameTextAsAWholeOne(t *testing.T) {
	for _, list := range []berthv1.List[string]{
		{Items: []string{}},
		{Items: []string{"<a>", "b\n"}, NextPageToken: "next"},
		{Items: slices.Repeat([]string{"item"}, 20_000)},
	} {
		w := httptest.NewRecorder()
		gce.WriteList(t.Context(), w, slices.Values(list.Items), list.NextPageToken)
		if want, _ := json.Marshal(list); w.Body.String() != string(want) {
			t.Errorf("got %.100s, want %.100s", w.Body, want)
		}
		var items []string
		if err := answering(w.Body.String()).Do(t.Context(), http.MethodGet, "/", nil, Into(&items)); err != nil || !slices.Equal(items, list.Items) {
			t.Errorf("read %d of %d items: %v", len(items), len(list.Items), err)
		}
	}
}

func TestAListThatEndsEarlyIsAnErrorWhereverItEnds(t *testing.T) {
	const whole = `{"items":[{"a":1},{"a":2}],"nextPageToken":"next"}`
	for length := range len(whole) {
		if answering(whole[:length]).Do(t.Context(), http.MethodGet, "/", nil, Into(new([]any))) == nil {
			t.Errorf("%q passed for a list", whole[:length])
		}
	}
}

// longList counts the items that it has made, and gives up after the one that it is told to.
type longList struct{ made, givesUpAfter int }

const longListItems = 100_000

func (l *longList) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, giveUp := context.WithCancel(r.Context())
	defer giveUp()
	gce.WriteList(ctx, w, func(yield func(string) bool) {
		for l.made < longListItems && yield(strings.Repeat("a", 100)) {
			if l.made++; l.made == l.givesUpAfter {
				giveUp()
			}
		}
	}, "")
}

func TestAListThatFailsHalfWayBreaksItsConnection(t *testing.T) {
	const half = longListItems / 2
	server := httptest.NewServer(&longList{givesUpAfter: half})
	defer server.Close()
	for _, c := range []*Client{{URL: server.URL}, InProcess(&longList{givesUpAfter: half})} {
		if err := c.Do(t.Context(), http.MethodGet, "/", nil, io.Discard); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s: got %v, want an unexpected end", c.URL, err)
		}
	}
}

func TestAListIsMadeOnlyAsFarAsItIsRead(t *testing.T) {
	list, enough := new(longList), errors.New("enough")
	err := InProcess(list).Do(t.Context(), http.MethodGet, "/", nil, Each[string](func(string) error { return enough }))
	if !errors.Is(err, enough) || list.made > 1000 {
		t.Errorf("%d items were made for a reader of one: %v", list.made, err)
	}
}

func TestAPanicInProcessIsTheCallers(t *testing.T) {
	defer func() {
		if cause := recover(); cause != "bug" {
			t.Errorf("got %v, want the handler's panic", cause)
		}
	}()
	broken := InProcess(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("bug") }))
	_ = broken.Do(t.Context(), http.MethodGet, "/", nil, nil)
}
