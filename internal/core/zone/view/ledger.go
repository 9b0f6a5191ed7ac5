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
	Users    []UserLevel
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
	// SpareGPUs counts those that are idle on the assured hosts in use.
	SpareGPUs int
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
	SpareGPUs       int
}

// Time returns the moment from which the entry holds.
func (h HostLevel) Time() timeline.Time { return h.At }

// WithTime returns the same entry for another moment.
func (h HostLevel) WithTime(t timeline.Time) HostLevel {
	h.At = t
	return h
}

// UserLevel is what one user's work has of an account's assured hosts from one moment on.
type UserLevel struct {
	Account     uint64
	At          timeline.Time
	User        string
	Hosts, GPUs int
}

// LedgerSince returns the entries that the changes call for, on the way from before to s.
func LedgerSince(s, before *zone.State, changes []record.Change) (l Ledger) {
	changed := changedShares(s, changes)
	for _, holder := range inOrder(changed) {
		old, oldLevel := account(before, holder)
		now, level := account(s, holder)
		var had map[string]hostStatus
		var oldUsers map[string]UserLevel
		if old.ID != 0 {
			had, oldUsers = delivered(before, holder, changed[holder], old.GPUs), users(before, holder, old.GPUs)
		}
		if old.ID != 0 && old.ID != now.ID {
			old.Closed = s.Now
			l.Accounts = append(l.Accounts, old)
			l.Levels = append(l.Levels, Level{Account: old.ID, At: s.Now})
			l.addHosts(old.ID, s.Now, had, nil)
			l.addUsers(old.ID, s.Now, oldUsers, nil)
			had, oldUsers = nil, nil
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
		l.addHosts(now.ID, s.Now, had, delivered(s, holder, changed[holder], now.GPUs))
		l.addUsers(now.ID, s.Now, oldUsers, users(s, holder, now.GPUs))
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

func (l *Ledger) addHosts(account uint64, at timeline.Time, had, has map[string]hostStatus) {
	for host := range had {
		if _, still := has[host]; !still {
			l.Hosts = append(l.Hosts, HostLevel{Account: account, At: at, Host: host})
		}
	}
	for host, status := range has {
		if had[host] != status {
			l.Hosts = append(l.Hosts, HostLevel{account, at, host, true, status.used, status.spareGPUs})
		}
	}
}

func (l *Ledger) addUsers(account uint64, at timeline.Time, had, has map[string]UserLevel) {
	for user := range had {
		if _, still := has[user]; !still {
			l.Users = append(l.Users, UserLevel{Account: account, At: at, User: user})
		}
	}
	for user, level := range has {
		if had[user] != level {
			l.Users = append(l.Users, UserLevel{account, at, user, level.Hosts, level.GPUs})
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
			case *model.HostWork:
				if b := s.HolderOf(r.Host); b != nil {
					note(b.Holder, s.SubBlockOf(r.Host).Name)
				}
			case *model.Reservation: // its sharing decides which work is foreign
				b := s.BookingOf(r)
				for i := 0; s.AnyWork() && b != nil && b.Stage == model.Started && i < len(b.Plan); i++ {
					note(b.Holder, b.Plan[i].SubBlock)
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
		idle := v.Assured - v.InUse + v.UnassuredInUse
		return a, Level{Account: r.ID, Reserved: r.Count, Assured: v.Assured, Used: v.InUse, Idle: idle, SpareGPUs: v.SpareGPUs}
	}
	in, _ := s.Instance(holder.Project, holder.Name)
	a.ID, a.GPUs = in.ID, in.Spec.GPUs
	return a, Level{Account: in.ID, Reserved: 1, Assured: 1 - s.Shortfall(b), Used: 1}
}

// delivered returns the assured hosts that a holder has in the sub-blocks.
func delivered(s *zone.State, holder model.Holder, subBlocks map[string]bool, gpus int) map[string]hostStatus {
	b, hosts := s.Booking(holder), map[string]hostStatus{}
	tenants := s.TenantsOf(b)
	for i := range b.Plan {
		share := &b.Plan[i]
		if !subBlocks[share.SubBlock] {
			continue
		}
		sb := s.SubBlock(b.Pool, share.SubBlock)
		for _, host := range share.Hosts {
			switch status := hostStatusOf(s, sb, share, host, tenants, gpus); {
			case status.assured:
				hosts[host] = status
			case status.withheld && holder.Kind == model.InstanceHolder: // no scheduler holds a host for an instance
				hosts[host] = hostStatus{assured: true, used: true}
			}
		}
	}
	return hosts
}

// users returns what each user's work has of a reservation's assured hosts, which have so many GPUs each.
func users(s *zone.State, holder model.Holder, gpus int) map[string]UserLevel {
	if !s.AnyWork() || holder.Kind != model.ReservationHolder {
		return nil
	}
	b, levels := s.Booking(holder), map[string]UserLevel{}
	tenants := s.TenantsOf(b)
	for _, slot := range b.Slots() {
		if use := s.UseOf(slot.Host, tenants); !use.Own || use.Withheld() || s.SubBlock(b.Pool, slot.SubBlock).Host(slot.Host).Fault != nil {
			continue
		}
		left, counted := gpus, map[string]bool{}
		for w := range s.WorkOn(slot.Host).All {
			level, taken := levels[w.User], min(left, w.GPUs)
			level.Hosts, level.GPUs = level.Hosts+btoi(!counted[w.User]), level.GPUs+taken
			levels[w.User], counted[w.User], left = level, true, left-taken
		}
	}
	return levels
}
