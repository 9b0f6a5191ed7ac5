package planner

import (
	"reflect"
	"testing"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/timeline"
)

func TestKeptDraftsGrantWhatNewOnesDo(t *testing.T) {
	granted, refused := 0, 0
	compare := func(m *model, req Request) {
		kept := Drafts{}
		// One step goes back, past bookings that the drafts have put down again.
		for _, later := range []timeline.Time{0, 1, 24, 96, 48, 120} {
			moved := req
			moved.Window = req.Window.MoveTo(req.Window.Start + later)
			want, _ := m.pool.Repack(moved, m.movable)
			moved.Drafts = kept
			got, ok := m.pool.Repack(moved, m.movable)
			if !reflect.DeepEqual(got.Plan, want.Plan) || !reflect.DeepEqual(got.Moves, want.Moves) {
				t.Fatalf("%+v is granted %+v, want %+v", moved, got, want)
			}
			if ok {
				granted++
			} else if got.Placements > 0 {
				refused++
			}
		}
	}
	busyCalendar(t, 1, 216, compare)
	busyCalendar(t, 2, 216, compare)
	if granted < 20 || refused < 20 {
		t.Errorf("%d re-packs succeeded and %d failed, which is too few to tell", granted, refused)
	}
}

func TestDraftPlacesAsAPlainPoolDoes(t *testing.T) {
	placed := 0
	busyCalendar(t, 2, 648, func(m *model, req Request) {
		m.pool.SetCondition(len(m.bookings)%len(m.size), 18, []Maintenance{{req.Window, 3}})
		r := repack{pool: m.pool, movable: m.movable, req: req}
		d := r.draftOf([]int{0})
		plain := d.bare.Clone()
		for _, pc := range d.lifted {
			// Each piece looks before the others are placed, so that what it remembers goes stale.
			s := d.searchFor(pc)
			s.fit(plain.all)
		}
		for _, pc := range d.lifted {
			s := d.searchFor(pc)
			got, want := s.fit(plain.all), plain.fit(pc.req, plain.all)
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("%+v is placed at %v, want %v", pc.req, got, want)
			}
			d.occupy(got, pc.req.Window, 1)
			plain.occupy(got, pc.req.Window, 1)
			placed += min(1, len(got))
		}
	})
	if placed < 500 {
		t.Errorf("%d placements are too few to tell", placed)
	}
}

func TestNoOrderOfPassesFillsAnOverfullBlock(t *testing.T) {
	overfull, granted := 0, 0
	try := func(m *model, req Request) {
		for block := range m.pool.blocks {
			r := repack{pool: m.pool, movable: m.movable, req: req}
			d, newcomer := r.draftOf([]int{block}), &piece{req: req}
			isOverfull, order := d.isOverfull(block, newcomer), append([]*piece{newcomer}, d.lifted...)
			placed := false
			for pass := 0; pass < poolPasses && !placed; pass++ {
				stuck := len(r.pass(d, order, []int{block}, nil))
				if placed = stuck == len(order); !placed {
					order[0], order[stuck] = order[stuck], order[0]
				}
			}
			if isOverfull && placed {
				t.Fatalf("block %d is said to be overfull, but a pass places %+v", block, req)
			}
			overfull, granted = overfull+bit.Of(isOverfull), granted+bit.Of(placed)
		}
	}
	for seed := range uint64(2) {
		busyCalendar(t, seed+1, 648, func(m *model, req Request) {
			for count := req.Count; count > 0; count /= 2 {
				try(m, m.pool.reduced(req, count))
			}
		})
	}
	if overfull < 20 || granted < 20 {
		t.Errorf("%d blocks were overfull and %d made room, which is too few to tell", overfull, granted)
	}
}
