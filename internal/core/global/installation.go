package global

import (
	"crypto/sha256"
	"encoding/hex"
	"reflect"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

const kindInstallation = "installation"

// Installation is what one database has exactly one of.
type Installation struct {
	Sandbox bool          `json:"sandbox,omitempty"`
	Created timeline.Time `json:"created"`
	// Secret salts topology ids and signs what Berth hands to a browser.
	Secret string     `json:"secret"`
	Clock  Clock      `json:"clock,omitzero"`
	Policy iam.Policy `json:"policy,omitzero"`
	// Resets holds the revision of each scope at which a sandbox was last reset. Ids count from there.
	Resets map[string]int64 `json:"resets,omitempty"`
	// Fleet is a digest of the fleet that a server last imported at start-up.
	Fleet string `json:"fleet,omitempty"`
}

// Clock is how a sandbox's time differs from the real one. The zero value is real time.
type Clock struct {
	// StoppedAt is set for a clock that moves only when told.
	StoppedAt timeline.Time `json:"stoppedAt,omitempty"`
	Ahead     time.Duration `json:"ahead,omitempty"`
}

// Identity implements record.Record.
func (*Installation) Identity() (kind, key string) { return kindInstallation, "" }

// Redacted implements record.Redactor.
func (i Installation) Redacted() record.Record {
	i.Secret = ""
	return &i
}

// Installation returns the installation's record, which is nil only before Install.
func (s *State) Installation() *Installation { return s.installation.Get("") }

// Now returns the time that the rules see, given the real one.
func (s *State) Now(wall timeline.Time) timeline.Time {
	switch i := s.Installation(); {
	case i == nil:
		return wall
	case i.Clock.StoppedAt != 0:
		return i.Clock.StoppedAt
	default:
		return wall.Add(i.Clock.Ahead)
	}
}

// Soonest returns the earliest start worth suggesting: on a running clock, a whole
// minute that leaves five to make the booking in.
func (s *State) Soonest(now timeline.Time) timeline.Time {
	if s.Installation().Clock.StoppedAt != 0 {
		return now
	}
	return timeline.At(now.Std().Truncate(time.Minute).Add(6 * time.Minute))
}

// Install sets up a new database, or checks that an old one is of the same sort. A
// sandbox's clock stops at stopAt, if that is set, or where it had got to if that is later.
func (tx *Tx) Install(sandbox bool, secret string, stopAt timeline.Time) error {
	if stopAt > timeline.Last {
		return problem.Invalid("clock", stopAt, "It must be no later than %s.", timeline.Last)
	}
	i := Installation{Sandbox: sandbox, Secret: secret, Created: tx.now}
	switch old := tx.Installation(); {
	case old == nil && stopAt != 0:
		i.Created, i.Clock.StoppedAt = stopAt, stopAt
	case old == nil:
	case old.Sandbox && !sandbox:
		return problem.New(problem.KindState, "this database was made by a sandbox, and does not open as production; add --sandbox, or use another --data folder")
	case sandbox && !old.Sandbox:
		return problem.New(problem.KindState, "this is a production database, and does not open as a sandbox; use another --data folder")
	default:
		i = *old
		if stopAt != 0 {
			i.Clock = Clock{StoppedAt: max(stopAt, tx.now)}
		}
	}
	tx.put(&i)
	return nil
}

// Reinstall starts an emptied sandbox again. It keeps only the secret of the old installation.
func (tx *Tx) Reinstall(old *Installation, stopAt timeline.Time, revisions map[string]int64) {
	tx.put(&Installation{Sandbox: true, Secret: old.Secret, Created: tx.now, Clock: Clock{StoppedAt: stopAt}, Resets: revisions})
}

// NoteFleet remembers the fleet that a server started with, so that a restart does not undo later imports.
func (tx *Tx) NoteFleet(digest string) {
	i := *tx.Installation()
	i.Fleet = digest
	tx.put(&i)
}

// SetClock moves a sandbox's clock forward.
func (tx *Tx) SetClock(to timeline.Time) error {
	i := *tx.Installation()
	switch {
	case !i.Sandbox:
		return problem.New(problem.KindState, "Only a sandbox's clock can be moved.")
	case to < tx.now:
		return problem.Invalid("time", to, "The clock never runs backwards, and it is now %s. To begin earlier, start a new sandbox with --clock.", tx.now)
	case to > timeline.Last:
		return problem.Invalid("time", to, "It must be no later than %s.", timeline.Last)
	case i.Clock.StoppedAt != 0:
		i.Clock.StoppedAt = to
	default:
		i.Clock.Ahead += to.Sub(tx.now)
	}
	tx.put(&i)
	return nil
}

// TopologyID returns the id by which an organization knows a block, sub-block or
// host. Two organizations cannot match their ids up. A sandbox's ids are the same in every run, and
// there a name that is such an id already, as those of a loaded reservation are, stays as it is.
func (s *State) TopologyID(organization, zone, level, name string) string {
	salt := "sandbox"
	if i := s.Installation(); !i.Sandbox {
		salt = i.Secret
	} else if id, err := hex.DecodeString(name); err == nil && len(id) == 16 {
		return name
	}
	sum := sha256.Sum256([]byte(salt + "\x00" + organization + "\x00" + zone + "\x00" + level + "\x00" + name))
	return hex.EncodeToString(sum[:16])
}

// AddMachineTypes extends the catalog, and returns how many types were new. A type
// never changes, since reservations have been matched against it. A generic one gives way
// to the operator's, unless it has hosts in one of the zones.
func (tx *Tx) AddMachineTypes(types []catalog.MachineType, zones []*state.State) (added int, err error) {
	for _, m := range types {
		if err := m.Check(); err != nil {
			return 0, err
		}
		if len(m.AttachableGPUs) == 0 {
			m.AttachableGPUs = nil
		}
		hasHosts := func(z *state.State) bool { return slices.Contains(z.Pools(), model.PoolID(m.Name)) }
		switch old := tx.Catalog.Type(m.Name); {
		case old == nil, tx.Catalog.IsDerivedSlice(m.Name), old.Generic && !slices.ContainsFunc(zones, hasHosts):
			tx.put(&m)
			added++
		case !reflect.DeepEqual(*old, m):
			const why = "The catalog already has a different type of that name. " +
				"A type cannot change; give this one a new name."
			return 0, problem.Invalid("machineTypes.name", m.Name, why)
		}
	}
	return added, nil
}

// ReplaceClock gives a sandbox any clock, even an earlier one. It is for making up a past, before any zone has a record.
func (tx *Tx) ReplaceClock(c Clock) {
	i := *tx.Installation()
	i.Clock = c
	tx.put(&i)
}
