package compute

import (
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/wire/gce"
)

func TestPagesNewestFirstReachItemsBeyondWhatOneSorts(t *testing.T) {
	var all []entry[gce.Operation]
	for i := range 2*maxByAge + 10 {
		name := fmt.Sprintf("op-%05d", i)
		all = append(all, entry[gce.Operation]{position{Name: name, Created: timeline.Time(i + 1)}, func() *gce.Operation { return &gce.Operation{Name: name} }})
	}
	col := collection[gce.Operation]{entries: func(_ *call, _, after string) iter.Seq2[entry[gce.Operation], error] {
		return laterThan(after, slices.Clone(all), nil)
	}}
	query := url.Values{"orderBy": {"creationTimestamp desc"}, "filter": {"name eq op-(00000|00009|00010|05009|05010|10009)"}}
	var names []string
	for more := true; more; {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		p, err := newPager[gce.Operation](&call{Access: new(control.Access), control: new(control.Control), r: r, query: query})
		if err != nil {
			t.Fatal(err)
		}
		items, err := p.gather(col, "global")
		if err != nil {
			t.Fatal(err)
		}
		for _, item := range items {
			names = append(names, item.Name)
		}
		query.Set("pageToken", p.next)
		more = p.next != ""
	}
	if want := []string{"op-10009", "op-05010", "op-05009", "op-00010", "op-00009", "op-00000"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}
