package view

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
)

// Ledger is what some changes did to the counts that usage is reckoned from.
type Ledger struct {
	// Accounts holds those that opened or closed.
	Accounts []Account
	Levels   []Level
	Hosts    []HostLevel
}

// Account is a running reservation, or with no name an instance that runs on a booking of its own.
type Account struct {
	ID                  uint64
	Zone, Project, Name string
	Pool                model.PoolID
	// GPUs is how many each host has.
	GPUs int
	// Closed is Forever while it runs.
	Closed timeline.Time
}

// Level is an account's counts from one moment on.
type Level struct {
	Account uint64
	At      timeline.Time
	// Used counts failed hosts too, as inUseCount does. Idle counts only those that work.
	Reserved, Assured, Used, Idle int
}

// Time returns the moment from which the entry holds.
func (l Level) Time() timeline.Time { return l.At }

// WithTime returns the same entry for another moment.
func (l Level) WithTime(t timeline.Time) Level {
	l.At = t
	return l
}

// HostLevel is what one host gives an account from one moment on.
type HostLevel struct {
	Account         uint64
	At              timeline.Time
	Host            string
	Delivered, Used bool
}

// Time returns the moment from which the entry holds.
func (h HostLevel) Time() timeline.Time { return h.At }

// WithTime returns the same entry for another moment.
func (h HostLevel) WithTime(t timeline.Time) HostLevel {
	h.At = t
	return h
}

// LedgerSince returns the entries that the changes call for, on the way from before to s.
func LedgerSince(s, before *zone.State, changes []record.Change) (l Ledger) {
	changed := changedShares(s, changes)
	for _, holder := range inOrder(changed) {
		old, oldLevel := account(before, holder)
		now, level := account(s, holder)
		var had map[string]bool
		if old.ID != 0 {
			had = delivered(before, holder, changed[holder])
		}
		if old.ID != 0 && old.ID != now.ID {
			old.Closed = s.Now
			l.Accounts = append(l.Accounts, old)
			l.Levels = append(l.Levels, Level{Account: old.ID, At: s.Now})
			l.addHosts(old.ID, s.Now, had, nil)
			had = nil
		}
		if now.ID == 0 {
			continue
		}
		if now.ID != old.ID {
			l.Accounts = append(l.Accounts, now)
		}
		if level != oldLevel {
			level.At = s.Now
			l.Levels = append(l.Levels, level)
		}
		l.addHosts(now.ID, s.Now, had, delivered(s, holder, changed[holder]))
	}
	return l
}

// OpeningLedger returns the entries that open an account for everything that runs.
func OpeningLedger(s *zone.State) Ledger {
	var changes []record.Change
	for _, b := range s.Bookings() {
		changes = append(changes, record.Put(b))
	}
	return LedgerSince(s, zone.New(s.Name), changes)
}

func (l *Ledger) addHosts(account uint64, at timeline.Time, had, has map[string]bool) {
	for host := range had {
		if _, still := has[host]; !still {
			l.Hosts = append(l.Hosts, HostLevel{Account: account, At: at, Host: host})
		}
	}
	for host, used := range has {
		if was, already := had[host]; !already || was != used {
			l.Hosts = append(l.Hosts, HostLevel{account, at, host, true, used})
		}
	}
}

// changedShares returns, for the holder of each started booking that the changes concern, the sub-blocks in which they do.
func changedShares(s *zone.State, changes []record.Change) map[model.Holder]map[string]bool {
	found := map[model.Holder]map[string]bool{}
	note := func(holder model.Holder, subBlock string) {
		if found[holder] == nil {
			found[holder] = map[string]bool{}
		}
		found[holder][subBlock] = true
	}
	for _, c := range changes {
		for _, r := range []record.Record{c.Old, c.New} {
			switch r := r.(type) {
			case *model.Booking:
				for i := 0; r.Stage == model.Started && i < len(r.Plan); i++ {
					note(r.Holder, r.Plan[i].SubBlock)
				}
			case *model.Instance:
				if project, name, consumes := strings.Cut(r.Reservation, "/"); consumes {
					note(model.Holder{Kind: model.ReservationHolder, Project: project, Name: name}, r.SubBlock)
				}
			case *model.SubBlock:
				for b := range s.BookingsOn(r) {
					if b.Stage == model.Started {
						note(b.Holder, r.Name)
					}
				}
			}
		}
	}
	return found
}

func inOrder[V any](byHolder map[model.Holder]V) []model.Holder {
	return slices.SortedFunc(maps.Keys(byHolder), func(a, b model.Holder) int { return strings.Compare(a.String(), b.String()) })
}

// account returns a holder's account with its counts, or zeros if it has none.
func account(s *zone.State, holder model.Holder) (Account, Level) {
	b := s.Booking(holder)
	if b == nil || b.Stage != model.Started || !holder.IsTenant() {
		return Account{}, Level{}
	}
	a := Account{Zone: s.Name, Project: holder.Project, Pool: b.Pool, Closed: timeline.Forever}
	if r := s.ReservationOf(b); r != nil {
		v := Of(s, r)
		a.ID, a.Name, a.GPUs = r.ID, r.Name, r.Full.GPUs
		return a, Level{Account: r.ID, Reserved: r.Count, Assured: v.Assured, Used: v.InUse, Idle: v.Assured - v.InUse + v.FailedInUse}
	}
	in, _ := s.Instance(holder.Project, holder.Name)
	a.ID, a.GPUs = in.ID, in.Spec.GPUs
	return a, Level{Account: in.ID, Reserved: 1, Assured: 1 - s.Shortfall(b), Used: 1}
}

// delivered returns the working hosts that a holder has in the sub-blocks, and whether each is in use.
func delivered(s *zone.State, holder model.Holder, subBlocks map[string]bool) map[string]bool {
	b, hosts := s.Booking(holder), map[string]bool{}
	for i := range b.Plan {
		if share := &b.Plan[i]; subBlocks[share.SubBlock] {
			sb := s.SubBlock(b.Pool, share.SubBlock)
			for _, host := range share.Hosts {
				if sb.Host(host).Fault == nil {
					hosts[host] = s.Uses(share, host)
				}
			}
		}
	}
	return hosts
}
