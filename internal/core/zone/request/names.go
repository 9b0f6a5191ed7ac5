package request

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// freeName returns the name to book under. One that the caller's own finished request has is taken from that.
func freeName(tx *state.Tx, project, name string) (string, error) {
	if name == "" {
		person, _, _ := strings.Cut(iam.NameOf(tx.Env.Caller), "@")
		for n := 1; name == "" || isTaken(tx, project+"/"+name); n++ {
			name = fmt.Sprint(cmp.Or(catalog.Slug(person, 40), "booking"), "-", n)
		}
		return name, nil
	}
	old, reserved := state.Requests.In(tx).Get(project+"/"+name), tx.ReservationByKey(project+"/"+name) != nil
	switch {
	case problem.CheckName("", name) != nil:
		const rule = "A name starts with a letter, and has up to 63 lower-case letters, digits and hyphens. Try %s."
		return "", problem.Invalid("name", name, rule, cmp.Or(catalog.Slug(name, 63), "training"))
	case !reserved && hasWorkLeft(tx, project+"/"+name):
		return "", problem.New(problem.KindExists, "Jobs of the last booking named %s have yet to stop. Wait a minute, or choose another name.", name)
	case reserved || old != nil && !isSpent(tx, old):
		return "", problem.New(problem.KindExists, "Project %s already has a booking named %s. Choose another name, or give none.", project, name)
	case old != nil:
		tx.Delete(old)
	}
	return name, nil
}

// hasWorkLeft reports whether work still runs in a reservation that has ended. A new one of its name would keep that alive.
func hasWorkLeft(tx *state.Tx, key string) bool {
	return state.Releases.In(tx).Get(key) != nil && tx.HasWorkFrom(key)
}

// isSpent reports whether a request is the caller's own, and can come to nothing more.
func isSpent(tx *state.Tx, r *model.Request) bool {
	over := r.InStage(model.Cancelled, model.Declined) || r.HasStarted() && tx.ReservationFor(r) == nil
	return over && r.Booker == tx.Env.Caller && r.Series == ""
}

// isTaken reports whether a key is of no use to a new request with a reservation of the same name.
func isTaken(tx *state.Tx, key string) bool {
	return state.Requests.In(tx).Get(key) != nil || tx.ReservationByKey(key) != nil || hasWorkLeft(tx, key)
}

func freeRequestName(tx *state.Tx, project, stem string) string {
	return numbered(stem, func(name string) bool { return state.Requests.In(tx).Get(project+"/"+name) != nil })
}

// numbered returns the first of STEM, STEM-2 and so on that is not taken. A long stem is cut to leave room for the number.
func numbered(stem string, taken func(name string) bool) string {
	name := stem
	for n := 2; taken(name); n++ {
		name = fmt.Sprintf("%.56s-%d", stem, n)
	}
	return name
}
