package view

import (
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
	Loans    []LoanLevel
}

// Account is a running reservation, or with no name an instance that runs on a booking of its own.
type Account struct {
	ID                  uint64
	Zone, Project, Name string
	Pool                model.PoolID
	// GPUs is how many each host or slice has.
	GPUs int
	// SliceType is set, with how many make a host, if the account's levels count slices.
	SliceType string
	PerHost   int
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
	Delivered, Used int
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

// Borrowing is one borrower on one lent host.
type Borrowing struct {
	Host, Project, User string
	// Refunded is false where a reservation's own projects borrow it.
	Refunded bool
}

// LoanLevel is how many of an account's GPUs a borrower has from one moment on.
type LoanLevel struct {
	Account uint64
	At      timeline.Time
	Borrowing
	GPUs int
}

// LedgerSince returns the entries that the changes call for, on the way from before to s.
func LedgerSince(s, before *zone.State, changes []record.Change) (l Ledger) {
	changed := changedShares(s, changes)
	for _, holder := range inOrder(changed) {
		old, oldLevel := account(before, holder)
		now, level := account(s, holder)
		var had map[string]hostStatus
		var oldUsers map[string]UserLevel
		var oldLoans map[Borrowing]int
		if old.ID != 0 {
			h := holdingOf(before, before.Booking(holder))
			had, oldUsers, oldLoans = h.delivered(changed[holder]), h.users(), h.loans()
		}
		if old.ID != 0 && old.ID != now.ID {
			old.Closed = s.Now
			l.Accounts = append(l.Accounts, old)
			l.Levels = append(l.Levels, Level{Account: old.ID, At: s.Now})
			l.addHosts(old.ID, s.Now, had, nil)
			l.addUsers(old.ID, s.Now, oldUsers, nil)
			l.addLoans(old.ID, s.Now, oldLoans, nil)
			had, oldUsers, oldLoans = nil, nil, nil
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
		h := holdingOf(s, s.Booking(holder))
		l.addHosts(now.ID, s.Now, had, h.delivered(changed[holder]))
		l.addUsers(now.ID, s.Now, oldUsers, h.users())
		l.addLoans(now.ID, s.Now, oldLoans, h.loans())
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
			l.Hosts = append(l.Hosts, HostLevel{account, at, host, status.assured, status.used, status.spareGPUs})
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

func (l *Ledger) addLoans(account uint64, at timeline.Time, had, has map[Borrowing]int) {
	for who := range had {
		if has[who] == 0 {
			l.Loans = append(l.Loans, LoanLevel{account, at, who, 0})
		}
	}
	for who, gpus := range has {
		if had[who] != gpus {
			l.Loans = append(l.Loans, LoanLevel{account, at, who, gpus})
		}
	}
}

// account returns a holder's account with its counts, or zeros if it has none.
func account(s *zone.State, holder model.Holder) (Account, Level) {
	b := s.Booking(holder)
	if b == nil || b.Stage != model.Started || !holder.IsTenant() {
		return Account{}, Level{}
	}
	a := Account{Zone: s.Name, Project: holder.Project, Pool: b.Pool, Closed: timeline.Forever}
	a.SliceType, a.PerHost = b.Slice.MachineType, b.Slice.PerHost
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

// delivered returns what is assured in the sub-blocks, by host.
func (h holding) delivered(subBlocks map[string]bool) map[string]hostStatus {
	hosts := map[string]hostStatus{}
	for i := range h.booking.Plan {
		share := &h.booking.Plan[i]
		if !subBlocks[share.SubBlock] {
			continue
		}
		sb := h.s.SubBlock(h.booking.Pool, share.SubBlock)
		for host, count := range share.EachHost {
			if status := h.hostStatus(sb, share, host, count); status.assured > 0 {
				hosts[host] = status
			}
		}
	}
	return hosts
}

// users returns what each user's work has of a reservation's assured hosts or slices.
func (h holding) users() map[string]UserLevel {
	if !h.s.AnyWork() || h.reservation == nil {
		return nil
	}
	levels := map[string]UserLevel{}
	for _, share := range h.booking.NumberedShares() {
		for host, count := range share.EachHost {
			for user, gpus := range h.gpusByUser(host, count*h.reservation.Full.GPUs) {
				level := levels[user]
				level.Hosts += zone.HostUse{Own: true, GPUs: gpus}.SlicesUsed(h.booking.Slice)
				level.GPUs += gpus
				levels[user] = level
			}
		}
	}
	return levels
}

// gpusByUser shares the GPUs that the booking has on a host out among its tenants' work.
func (h holding) gpusByUser(host string, left int) map[string]int {
	if use := h.s.UseOf(host, h.tenants); !use.Own || use.Withheld() || h.s.SubBlockOf(host).Host(host).Fault != nil {
		return nil
	}
	byUser := map[string]int{}
	for w := range h.s.WorkOn(host).All {
		if taken := min(left, w.GPUs); h.tenants.Own(w) {
			byUser[w.User], left = byUser[w.User]+taken, left-taken
		}
	}
	return byUser
}

// loans returns how many GPUs each borrower has.
func (h holding) loans() (gpus map[Borrowing]int) {
	for _, b := range h.s.Borrowers(h.reservation) {
		if gpus == nil {
			gpus = map[Borrowing]int{}
		}
		gpus[Borrowing{b.Host, b.Project, b.User, !h.reservation.UsableBy(b.Project)}] += b.GPUs
	}
	return gpus
}
