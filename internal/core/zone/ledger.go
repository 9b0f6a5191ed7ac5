package zone

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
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
	ID                        uint64
	Zone, Project, Name, Pool string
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

// HostLevel is what one host gives an account from one moment on.
type HostLevel struct {
	Account         uint64
	At              timeline.Time
	Host            string
	Delivered, Used bool
}

// running returns the reservation of that key if it has started, or nil.
func (s *State) running(key string) *Reservation {
	if r := s.reservations.Get(key); r != nil && s.BookingOf(r).Stage == Started {
		return r
	}
	return nil
}

// touched returns the keys of the running reservations whose counts the changes may have altered.
func (s *State) touched(changes []record.Change) (keys []string) {
	for _, key := range slices.Sorted(maps.Keys(s.stirred(changes))) {
		if key, ok := strings.CutPrefix(key, forReservation); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

// stirred returns, by the key of each started booking that the changes concern, the sub-blocks in which they do.
func (s *State) stirred(changes []record.Change) map[string][]string {
	found := map[string][]string{}
	for _, c := range changes {
		for _, r := range []record.Record{c.Old, c.New} {
			switch r := r.(type) {
			case *Booking:
				for i := 0; r.Stage == Started && i < len(r.Plan); i++ {
					found[r.Key] = append(found[r.Key], r.Plan[i].SubBlock)
				}
			case *Instance:
				if r.Reservation != "" {
					found[forReservation+r.Reservation] = append(found[forReservation+r.Reservation], r.SubBlock)
				}
			case *SubBlock:
				for b := range s.claims.Under(r.key() + sep) {
					if b.Stage == Started {
						found[b.Key] = append(found[b.Key], r.Name)
					}
				}
			}
		}
	}
	return found
}

// account returns a booking's account with its counts, or zeros if it has none.
func (s *State) account(key string) (Account, Level) {
	b := s.bookings.Get(key)
	if b == nil || b.Stage != Started {
		return Account{}, Level{}
	}
	a := Account{Zone: s.Name, Pool: b.Pool, Closed: timeline.Forever}
	if r := s.reservationOf(b); r != nil {
		v := s.View(r)
		a.ID, a.Project, a.Name, a.GPUs = r.ID, r.Project, r.Name, r.Full.GPUs
		return a, Level{Account: r.ID, Reserved: r.Count, Assured: v.Assured, Used: v.InUse, Idle: v.Assured - v.InUse + v.Stranded}
	}
	if key, ok := strings.CutPrefix(key, forInstance); ok {
		in := s.instances.Get(key)
		a.ID, a.Project, a.GPUs = in.ID, in.Project, in.Spec.GPUs
		return a, Level{Account: in.ID, Reserved: 1, Assured: 1 - s.Shortfall(b), Used: 1}
	}
	return Account{}, Level{}
}

// delivered returns the working hosts that a booking has in the sub-blocks, and whether each is in use.
func (s *State) delivered(key string, subBlocks map[string]bool) map[string]bool {
	b, hosts := s.bookings.Get(key), map[string]bool{}
	for i := range b.Plan {
		if share := &b.Plan[i]; subBlocks[share.SubBlock] {
			sb := s.SubBlock(b.Pool, share.SubBlock)
			for _, host := range share.Hosts {
				if sb.Host(host).Fault == nil {
					hosts[host] = s.uses(share, host)
				}
			}
		}
	}
	return hosts
}

// LedgerSince returns the entries that the changes call for, on the way from before to s.
func (s *State) LedgerSince(before *State, changes []record.Change) (l Ledger) {
	stirred := s.stirred(changes)
	for _, key := range slices.Sorted(maps.Keys(stirred)) {
		subBlocks := map[string]bool{}
		for _, name := range stirred[key] {
			subBlocks[name] = true
		}
		old, oldLevel := before.account(key)
		now, level := s.account(key)
		var had, has map[string]bool
		if old.ID != 0 {
			had = before.delivered(key, subBlocks)
		}
		if old.ID != 0 && old.ID != now.ID {
			old.Closed = s.Now
			l.Accounts, l.Levels = append(l.Accounts, old), append(l.Levels, Level{Account: old.ID, At: s.Now})
			l.addHosts(old.ID, s.Now, had, nil)
			had = nil
		}
		if now.ID == 0 {
			continue
		}
		if has = s.delivered(key, subBlocks); now.ID != old.ID {
			l.Accounts = append(l.Accounts, now)
		}
		if level != oldLevel {
			level.At = s.Now
			l.Levels = append(l.Levels, level)
		}
		l.addHosts(now.ID, s.Now, had, has)
	}
	return l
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

// OpeningLedger returns the entries that open an account for everything that runs.
func (s *State) OpeningLedger() Ledger {
	var changes []record.Change
	for b := range s.bookings.Under("") {
		changes = append(changes, record.Put(b))
	}
	return s.LedgerSince(New(s.Name), changes)
}
