package slurm

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// refusal is a name that Slurm would not take in Users or Accounts, or a reservation that it would not delete.
type refusal struct{ setting, name string }

// retryAfter is how long a refusal stands.
const retryAfter = time.Minute

func (c *Cluster) forgetRefusals(now time.Time) {
	if c.refused == nil {
		c.refused = map[refusal]time.Time{}
	}
	maps.DeleteFunc(c.refused, func(_ refusal, at time.Time) bool { return now.Sub(at) >= retryAfter })
}

// unknownName reports whether Slurm refused a user or an account. It does not say which.
func unknownName(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "Invalid user") || strings.Contains(err.Error(), "Invalid account"))
}

// sift parts names into those that Slurm has not lately refused, and those that it has.
func (p *pass) sift(setting string, all names) (known, unknown names) {
	for _, name := range all {
		if _, refused := p.refused[refusal{setting, name}]; refused {
			unknown = append(unknown, name)
		} else {
			known = append(known, name)
		}
	}
	return known, unknown
}

// known returns the members that Slurm has not refused, and whether any job can match them. A job must match both
// lists, so to drop one that has become empty would let more in.
func (p *pass) known(m Members) (known Members, usable bool) {
	known.Users, _ = p.sift("Users", m.Users)
	known.Accounts, _ = p.sift("Accounts", m.Accounts)
	return known, !known.empty() && (len(known.Users) == 0) == (len(m.Users) == 0) && (len(known.Accounts) == 0) == (len(m.Accounts) == 0)
}

// admissible returns whom a reservation for the members can name. One that nobody may use is still held, for root.
func (p *pass) admissible(m Members) Members {
	if known, usable := p.known(m); usable {
		return known
	}
	return onlyRoot
}

// admit sets who may use a reservation. It is an update of its own, so that its refusal holds up no change of nodes or end.
func (p *pass) admit(ctx context.Context, name string) {
	want, has := p.wants[name], p.has[name].members
	if args := p.admissible(want.members).settings(has); args != nil {
		var err error
		if !p.report.DryRun {
			err = p.run(ctx, name, args, "update")
		}
		if unknownName(err) {
			p.findUnknown(ctx, name, "Accounts", want.members.Accounts, has.Accounts)
			p.findUnknown(ctx, name, "Users", want.members.Users, has.Users)
			// The search has changed the reservation, so both lists are sent.
			admitted := p.admissible(want.members)
			args = []string{"Users=" + admitted.Users.String(), "Accounts=" + admitted.Accounts.String()}
			if err = p.run(ctx, name, args, "update"); err == nil && admitted.settings(has) == nil {
				args = nil
			}
		}
		if args != nil {
			p.change("update", name, args, func() error { return err })
		}
	}
	if want.booking != nil {
		p.nameUnknown(name, want)
	}
}

// findUnknown notes the wanted names that Slurm refuses, by offering halves of those that the reservation lacks.
// Nobody who has access and should keep it loses it meanwhile.
func (p *pass) findUnknown(ctx context.Context, name, setting string, wanted, has names) {
	var accepted, untried names
	wanted, _ = p.sift(setting, wanted)
	for _, member := range wanted {
		if slices.Contains(has, member) {
			accepted = append(accepted, member)
		} else {
			untried = append(untried, member)
		}
	}
	offer := func(some names) error { return p.run(ctx, name, []string{setting + "=" + some.String()}, "update") }
	// One that it has may have been deleted since.
	if accepted != nil && unknownName(offer(accepted)) {
		accepted, untried = nil, wanted
	}
	var search func(some names)
	search = func(some names) {
		switch err := offer(slices.Concat(accepted, some)); {
		case err == nil:
			accepted = append(accepted, some...)
		case !unknownName(err): // the update that follows reports it
		case len(some) == 1:
			p.refused[refusal{setting, some[0]}] = p.now
		default:
			search(some[:len(some)/2])
			search(some[len(some)/2:])
		}
	}
	if untried != nil {
		search(untried)
	}
}

// nameUnknown warns of each name that was left out, and tells Berth if the holder is left with none.
func (p *pass) nameUnknown(name string, want reservation) {
	_, users := p.sift("Users", want.members.Users)
	_, accounts := p.sift("Accounts", want.members.Accounts)
	var unknown []string
	if users != nil {
		unknown = append(unknown, "no user "+users.String())
	}
	if accounts != nil {
		unknown = append(unknown, "no account "+accounts.String())
	}
	cause := "Slurm knows " + strings.Join(unknown, " and ")
	if unknown != nil {
		p.report.Warnf("%s, so %s is held without them", cause, name)
	}
	holder := p.Access[want.booking.Project]
	if holder.empty() {
		p.unenforced(name, fmt.Errorf("project %s has no Slurm users or accounts", want.booking.Project))
	} else if _, usable := p.known(holder); !usable {
		p.unenforced(name, fmt.Errorf("%s, so nobody in project %s can use it", cause, want.booking.Project))
	}
}
