package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
)

const format4Script = "00004_format_4.sql"

// migrateTo4 changes the tables and the documents in one transaction.
func migrateTo4(ctx context.Context, db *sql.Tx) error {
	script, err := migrations.ReadFile("migrations/" + format4Script)
	if err != nil {
		return err
	}
	// The first error sticks to t, and every later step then does nothing.
	t := &Tx{store: new(Store), tx: db}
	_ = t.exec(ctx, string(script))
	all, _ := t.Scopes(ctx)
	var named []string
	for _, scope := range slices.DeleteFunc(slices.Clone(all), isGlobal) {
		var mended []record.Change
		_ = t.ChangesSince(ctx, scope.Name, 0, zone.Kinds, func(batch []record.Change) {
			for _, c := range batch {
				mended, named = append(mended, mend(c.New)...), append(named, projectsNamedBy(c.New)...)
			}
		})
		_, _ = t.Write(ctx, scope, mended)
	}
	if i := slices.IndexFunc(all, isGlobal); i >= 0 {
		t.reclaimProjects(ctx, all[i], named)
	}
	return t.err
}

func isGlobal(scope Scope) bool { return scope.Name == "global" }

// mend returns what takes the place of a record that format 1 or 2 stored, or nothing.
func mend(old record.Record) []record.Change {
	switch r := old.(type) {
	case *model.Booking:
		if r.ID == 0 {
			r.ID = model.BookingID(record.DerivedID(uint64(r.Window.Start), r.Key())) // the id that format 3 showed
			return []record.Change{record.Put(r)}
		}
	case *model.Request:
		// A second copy of the machine would make every edit an amendment.
		if amendment := cmp.Or(r.Amendment, &model.RequestSpec{}); r.Sent != nil || amendment.Sent != nil {
			r.Sent, amendment.Sent = nil, nil
			return []record.Change{record.Put(r)}
		}
	case *model.Instance:
		if r.Guest != nil {
			config := &model.GuestConfig{Project: r.Project, Digest: model.Digest(r.Guest), Document: r.Guest}
			r.Guest, r.GuestDigest = nil, config.Digest
			return []record.Change{record.Put(r), record.Put(config)}
		}
	}
	return nil
}

func projectsNamedBy(r record.Record) []string {
	switch r := r.(type) {
	case *model.Instance:
		return []string{r.Project}
	case *model.Reservation:
		return r.Projects()
	case *model.Request:
		return slices.Concat([]string{r.Project}, r.Sharing.Consumers, r.Latest().Sharing.Consumers)
	}
	return nil
}

// reclaimProjects brings back each project that format 1 or 2 deleted while something named it, since a new project
// of that id would inherit the thing. Dropping the name would not do: a webhook with no projects is told of them all.
func (t *Tx) reclaimProjects(ctx context.Context, scope Scope, named []string) {
	state := global.New()
	_ = t.ChangesSince(ctx, scope.Name, 0, global.Kinds, func(batch []record.Change) { state = state.Apply(batch) })
	for _, hook := range state.Webhooks() {
		named = append(named, hook.Projects...)
	}
	// With no time of creation, it ends no earlier bill.
	tx := state.Begin(0, 0)
	for _, id := range slices.Compact(slices.Sorted(slices.Values(named))) {
		_, _ = tx.CreateProject(id, "deleted-projects") // it refuses one that exists
	}
	_, changes := tx.Finish()
	_, _ = t.Write(ctx, scope, changes)
}
