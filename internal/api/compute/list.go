package compute

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/filter"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/wire/gce"
)

// Limits on a page. Its first item is served whatever its size.
const (
	maxResults   = 500
	maxPageBytes = 4 << 20
	// maxByAge is how many items of a scope a page looks at, newest first. Those must be in memory together to be sorted.
	maxByAge = 5000
)

// collection is a kind of resource that can be listed.
type collection[T any] struct {
	// name is its key in an aggregated list.
	name                string
	kind, aggregateKind string
	// regionalKind means that a region's list has a kind of its own.
	regionalKind bool
	// everywhere adds the regions and "global" to the zones that an aggregated list covers.
	everywhere bool
	// entries yields a scope's items that are named later than after, in name order.
	entries func(c *call, scope, after string) iter.Seq2[entry[T], error]
}

// entry is an item of a list, which is rendered only if it is looked at.
type entry[T any] struct {
	position
	render func() *T
}

// position is where an item stands in a list. A page token holds the last one
// passed, so paging neither skips nor repeats as other items come and go.
type position struct {
	Scope   string        `json:"s"`
	Name    string        `json:"n"`
	Created timeline.Time `json:"t,omitempty"`
}

func newestFirst(a, b position) int {
	return cmp.Or(cmp.Compare(b.Created, a.Created), cmp.Compare(a.Name, b.Name))
}

// zonal returns the entries function for resources that a zone holds.
func zonal[R interface{ Common() *record.Meta }, T any](
	records func(z *state.State, project, after string) iter.Seq[R], render func(*call, *state.State, R) *T,
) func(*call, string, string) iter.Seq2[entry[T], error] {
	return func(c *call, scope, after string) iter.Seq2[entry[T], error] {
		z := c.World.Zone(gce.NameOf(scope))
		return entriesOf(records(z, c.Project.ID, after), func(r R) entry[T] {
			return entry[T]{position{Name: r.Common().Name, Created: r.Common().Created}, func() *T { return render(c, z, r) }}
		})
	}
}

func entriesOf[R, T any](items iter.Seq[R], convert func(R) entry[T]) iter.Seq2[entry[T], error] {
	return func(yield func(entry[T], error) bool) {
		for item := range items {
			if !yield(convert(item), nil) {
				return
			}
		}
	}
}

// laterThan yields those of the entries that are named later than after, in name order.
func laterThan[T any](after string, entries []entry[T], err error) iter.Seq2[entry[T], error] {
	if err != nil {
		return func(yield func(entry[T], error) bool) { yield(entry[T]{}, err) }
	}
	entries = slices.DeleteFunc(entries, func(e entry[T]) bool { return e.Name <= after })
	slices.SortFunc(entries, func(a, b entry[T]) int { return cmp.Compare(a.Name, b.Name) })
	return entriesOf(slices.Values(entries), func(e entry[T]) entry[T] { return e })
}

// pager gathers one page of a list.
type pager[T any] struct {
	call   *call
	filter filter.Filter
	meter  *filter.Meter
	newest bool
	// room and bytes are what the page can still take.
	room, bytes int
	// served says that the page has an item, and advanced that it has passed one, served or not.
	served, advanced bool
	last             position
	// next is the token of the following page, once this one has ended with items left to look at.
	next string
}

func newPager[T any](c *call) (*pager[T], error) {
	p := &pager[T]{call: c, room: maxResults, bytes: pageBytes(c.r.Context()), meter: filter.NewMeter(c.r.Context())}
	if text := c.query.Get("maxResults"); text != "" {
		n, err := strconv.Atoi(text)
		if err != nil {
			return nil, problem.Invalid("maxResults", text, "Must be a whole number from 0 to %d.", maxResults)
		}
		if err := problem.CheckRange("maxResults", n, 0, maxResults); err != nil {
			return nil, err
		}
		p.room = cmp.Or(n, maxResults)
	}
	switch order := strings.Join(strings.Fields(c.query.Get("orderBy")), " "); order {
	case "", "name", "name asc":
	case "creationTimestamp desc":
		p.newest = true
	default:
		return nil, problem.Invalid("orderBy", order, "Lists can be ordered only by 'name' or by 'creationTimestamp desc'.")
	}
	var err error
	if p.filter, err = p.meter.Parse(c.query.Get("filter"), gce.HasField[T]); err != nil {
		return nil, problem.Invalid("filter", c.query.Get("filter"), "Invalid list filter expression. The cause: %s.", problem.Clip(err.Error()))
	}
	if token := c.query.Get("pageToken"); token != "" {
		data, err := base64.RawURLEncoding.DecodeString(token)
		if err != nil || json.Unmarshal(data[min(len(data), sealLength):], &p.last) != nil || p.token() != token {
			return nil, problem.Invalid("pageToken", token, "The token does not belong to this list, filter and order. Start again without it.")
		}
	}
	// The page is in memory until it has been sent, so the turn ends with the call.
	_, c.endLongRead, err = c.control.BeginLongRead(c.r.Context(), c.Caller)
	return p, err
}

const sealLength = 9

// token seals the position to the query that it is good for. It holds nothing that
// the caller may not list.
func (p *pager[T]) token() string {
	data, _ := json.Marshal(p.last) // strings and a number
	seal := sha256.Sum256(fmt.Appendf(nil, "%q %q %t %s", p.call.Path, p.call.query.Get("filter"), p.newest, data))
	return base64.RawURLEncoding.EncodeToString(append(seal[:sealLength], data...))
}

// gather returns the scope's items that belong on this page.
func (p *pager[T]) gather(col collection[T], scope string) (items []*T, err error) {
	from := position{}
	if p.last.Scope == scope {
		from = p.last
	}
	entries, hasOlder := col.entries(p.call, scope, from.Name), false
	if p.newest {
		entries, hasOlder = byAge(p.call.r.Context(), col.entries(p.call, scope, ""), from, max(maxByAge, p.room))
	}
	for e, err := range entries {
		if err != nil {
			return nil, err
		}
		item, err := p.examine(e)
		switch {
		case errors.Is(err, filter.ErrTooMuchWork) && !p.advanced:
			return nil, problem.Invalid("filter", p.call.query.Get("filter"),
				"Matching it against '%s' takes more than the limit of %d steps. Use fewer or smaller patterns.", e.Name, filter.MaxSteps)
		case errors.Is(err, filter.ErrTooMuchWork), item != nil && !p.take(item):
			p.next = p.token()
			return items, nil
		case err != nil:
			return nil, err
		case item != nil:
			items = append(items, item)
		}
		p.last, p.advanced = e.position, true
		p.last.Scope = scope
	}
	if hasOlder {
		p.next = p.token()
	}
	return items, nil
}

// examine returns an entry's item, or nil if the filter does not want it.
func (p *pager[T]) examine(e entry[T]) (*T, error) {
	before := p.call.renderSteps
	item := e.render()
	// Rendering is charged last, so that it can end a page but never refuse one.
	defer p.meter.Spend(p.call.renderSteps - before)
	wanted := p.filter(gce.MeteredLookup(item, p.meter))
	if err := p.meter.Err(); err != nil || !wanted {
		return nil, err
	}
	return item, nil
}

// take makes room on the page for an item, if there is any.
func (p *pager[T]) take(item *T) bool {
	if p.room == 0 {
		return false
	}
	var size byteCount
	_ = json.NewEncoder(&size).Encode(item) // as the response is about to be
	if p.served && int(size) > p.bytes {
		return false
	}
	p.room, p.bytes, p.served = p.room-1, p.bytes-int(size), true
	return true
}

type byteCount int

func (n *byteCount) Write(data []byte) (int, error) {
	*n += byteCount(len(data))
	return len(data), nil
}

// byAge yields the newest of the entries that follow from, up to most of them, and reports whether it left any out.
func byAge[T any](ctx context.Context, entries iter.Seq2[entry[T], error], from position, most int) (_ iter.Seq2[entry[T], error], hasOlder bool) {
	var kept []entry[T]
	trim := func() {
		slices.SortFunc(kept, func(a, b entry[T]) int { return newestFirst(a.position, b.position) })
		if len(kept) > most {
			kept, hasOlder = kept[:most], true
		}
	}
	for e, err := range entries {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return laterThan[T]("", nil, err), false
		}
		if from.Name == "" || newestFirst(e.position, from) > 0 {
			kept = append(kept, e)
		}
		if len(kept) == 2*most {
			trim()
		}
	}
	trim()
	return entriesOf(slices.Values(kept), func(e entry[T]) entry[T] { return e }), hasOlder
}

// page is a list response. Items is a slice, or for an aggregated list a map by scope.
type page[Items any] struct {
	Kind          string `json:"kind"`
	ID            string `json:"id"`
	Items         Items  `json:"items,omitempty"`
	NextPageToken string `json:"nextPageToken,omitempty"`
	SelfLink      string `json:"selfLink"`
	Etag          string `json:"etag,omitempty"`
}

func newPage[Items any](c *call, kind string, items Items, next string) *page[Items] {
	p := &page[Items]{Kind: "compute#" + kind, ID: c.Path, Items: items, NextPageToken: next, SelfLink: c.Link(c.Path)}
	if strings.HasPrefix(kind, "futureReservations") {
		data, _ := json.Marshal(items) // as the response is about to be
		sum := sha256.Sum256(data)
		p.Etag = base64.URLEncoding.EncodeToString(sum[:18])
	}
	return p
}

func listOf[T any](col collection[T]) handler {
	return serve(func(c *call) (*page[[]*T], error) {
		p, err := newPager[T](c)
		if err != nil {
			return nil, err
		}
		items, err := p.gather(col, c.scope())
		kind := col.kind
		if col.regionalKind && c.Zone == "" {
			kind = regionalName(kind)
		}
		return newPage(c, kind, items, p.next), err
	})
}

// warning stands in an aggregated list for a scope with no items.
type warning struct {
	Code    string              `json:"code"`
	Message string              `json:"message"`
	Data    []map[string]string `json:"data"`
}

func aggregateOf[T any](col collection[T]) handler {
	return serve(func(c *call) (*page[map[string]map[string]any], error) {
		p, err := newPager[T](c)
		if err != nil {
			return nil, err
		}
		byScope := map[string]map[string]any{}
		for _, scope := range c.scopes(col.everywhere) {
			if scope < p.last.Scope {
				continue
			}
			items, err := p.gather(col, scope)
			switch {
			case err != nil:
				return nil, err
			case len(items) > 0:
				byScope[scope] = map[string]any{col.name: items}
			default:
				byScope[scope] = map[string]any{"warning": warning{
					"NO_RESULTS_ON_PAGE", "There are no results for scope '" + scope + "' on this page.", []map[string]string{{"key": "scope", "value": scope}},
				}}
			}
			if p.next != "" {
				break
			}
		}
		return newPage(c, col.aggregateKind, byScope, p.next), nil
	})
}

// scopes returns the scopes of an aggregated list, sorted.
func (c *call) scopes(everywhere bool) []string {
	var scopes []string
	if everywhere {
		scopes = append(scopes, "global")
		for _, region := range c.World.Regions() {
			scopes = append(scopes, "regions/"+region)
		}
	}
	for _, name := range c.World.ZoneNames() {
		scopes = append(scopes, "zones/"+name)
	}
	return scopes
}

// find serves one item of a small collection, by name or numeric id.
func (col collection[T]) find(c *call) (*T, error) {
	_, numeric := record.ParseID(c.name())
	for e, err := range col.entries(c, c.scope(), "") {
		if err != nil {
			return nil, err
		}
		if e.Name == c.name() || numeric && gce.Text(e.render(), "id") == c.name() {
			return e.render(), nil
		}
	}
	return nil, problem.NotFound(c.Path)
}
