package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
)

const format4Script = "00004_format_4.sql"

// migrateTo4 changes the tables and the documents in one transaction. It reads documents as plain
// JSON, so that it goes on meaning the same when the records' types change.
func migrateTo4(ctx context.Context, db *sql.Tx) error {
	script, err := migrations.ReadFile("migrations/" + format4Script)
	if err != nil {
		return err
	}
	// The first error sticks to t, and every later step then does nothing.
	t := &Tx{store: new(Store), tx: db}
	_ = t.exec(ctx, string(script))
	t.rewrite(ctx, "booking", giveBookingAnID)
	t.rewrite(ctx, "request", dropSecondMachine)
	t.rewrite(ctx, "instance", detachGuest)
	t.reclaimProjects(ctx)
	return t.err
}

// document is a stored record. Its fields stay encoded, since a time does not survive being a float.
type document struct {
	scope, kind, key string
	revision         int64
	fields           map[string]json.RawMessage
}

func (d document) set(field string, value any) {
	d.fields[field], _ = json.Marshal(value) // it is text, or was decoded from JSON
}

// rewrite stores what edit returns for each record of a kind.
func (t *Tx) rewrite(ctx context.Context, kind string, edit func(document) ([]document, error)) {
	edited := map[[3]string]document{}
	_ = each(ctx, t, func(rows *sql.Rows) error {
		d, text := document{kind: kind}, ""
		if err := rows.Scan(&d.scope, &d.key, &d.revision, &text); err != nil {
			return err
		}
		var results []document
		err := json.Unmarshal([]byte(text), &d.fields)
		if err == nil {
			results, err = edit(d)
		}
		if err != nil {
			return fmt.Errorf("record %s %q: %w", kind, d.key, err)
		}
		for _, r := range results {
			edited[[3]string{r.scope, r.kind, r.key}] = r
		}
		return nil
	}, `SELECT scope, key, revision, doc FROM records WHERE kind = $1 AND doc IS NOT NULL`, kind)
	for _, d := range edited {
		text, _ := json.Marshal(d.fields) // each field is JSON already
		_ = t.insert(ctx, records, d.scope, d.kind, d.key, d.revision, string(text))
	}
}

// giveBookingAnID is for formats 1 and 2. The id is the one that format 3 showed for such a booking.
func giveBookingAnID(booking document) ([]document, error) {
	if booking.fields["id"] != nil {
		return nil, nil
	}
	var window struct{ Start int64 }
	err := json.Unmarshal(booking.fields["window"], &window)
	booking.set("id", strconv.FormatUint(record.DerivedID(uint64(window.Start), booking.key), 10))
	return []document{booking}, err
}

// dropSecondMachine is for format 1, which stored a request's machine twice. That would make every edit an amendment.
func dropSecondMachine(request document) ([]document, error) {
	var amendment map[string]json.RawMessage
	if text := request.fields["amendment"]; text != nil {
		if err := json.Unmarshal(text, &amendment); err != nil {
			return nil, err
		}
	}
	if request.fields["spec"] == nil && amendment["spec"] == nil {
		return nil, nil
	}
	delete(request.fields, "spec")
	if amendment != nil {
		delete(amendment, "spec")
		request.set("amendment", amendment)
	}
	return []document{request}, nil
}

// detachGuest is for formats 1 and 2, which stored an instance's disks, networks and labels inside it.
func detachGuest(instance document) ([]document, error) {
	guest := instance.fields["guest"]
	if guest == nil {
		return nil, nil
	}
	var project string
	err := json.Unmarshal(instance.fields["project"], &project)
	digest := model.Digest(guest)
	delete(instance.fields, "guest")
	instance.set("guestDigest", digest)
	config := document{instance.scope, "guestConfig", project + "/" + digest, instance.revision, map[string]json.RawMessage{"document": guest}}
	config.set("project", project)
	config.set("digest", digest)
	return []document{instance, config}, err
}

// reclaimProjects is for formats 1 and 2, in which a project could be deleted while something named it. A new
// project of that id would inherit the thing. So the project comes back, where nobody holds a role in it, for an
// operator to delete. Dropping the name would not do: a webhook with no projects is told of them all.
func (t *Tx) reclaimProjects(ctx context.Context) {
	const organization = "deleted-projects"
	type shared struct{ Sharing struct{ Consumers []string } }
	named := map[string]bool{}
	_ = each(ctx, t, func(rows *sql.Rows) error {
		var text []byte
		var r struct {
			shared
			Amendment shared
			Project   string
			Projects  []string
		}
		if err := rows.Scan(&text); err != nil {
			return err
		}
		err := json.Unmarshal(text, &r)
		for _, id := range slices.Concat([]string{r.Project}, r.Projects, r.Sharing.Consumers, r.Amendment.Sharing.Consumers) {
			named[id] = true
		}
		return err
	}, `SELECT doc FROM records WHERE kind IN ('instance', 'request', 'reservation', 'webhook') AND doc IS NOT NULL`)
	delete(named, "")

	// add leaves a live record as it is, and reports whether there was none.
	add := func(kind, key, fields string) bool {
		const query = `INSERT INTO records (scope, kind, key, revision, doc) VALUES ('global', $1, $2, 1, $3)
			ON CONFLICT (scope, kind, key) DO UPDATE SET doc = excluded.doc WHERE records.doc IS NULL`
		number := 1e11 + record.DerivedID(0, kind+"s/"+key)%8e11
		added, _ := t.change(ctx, query, kind, key, fmt.Sprintf(`{%s,"number":"%d"}`, fields, number))
		return added > 0
	}
	for _, id := range slices.Sorted(maps.Keys(named)) {
		if add("project", id, fmt.Sprintf(`"id":%q,"organization":%q`, id, organization)) {
			add("organization", organization, fmt.Sprintf(`"name":%q`, organization))
		}
	}
}
