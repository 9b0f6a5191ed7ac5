package zone

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// The tests audit and view the zone, through packages that import it. So they stand outside, and look in through these.

const LeastCap = leastCap

func (s *State) InstanceByKey(key string) *model.Instance { return s.instances.Get(key) }
func (s *State) RequestByKey(key string) *model.Request   { return s.requests.Get(key) }
func (s *State) GuestConfigCount() int                    { return s.guestConfigs.Len() }
func (s *State) GuestIndexSize() int                      { return s.guestUses.Len() + s.guestBytes.Len() }
func (s *State) SetGuestBytes(project string, n int)      { s.guestBytes.Set(project, n) }

func (s *State) GuestConfigOf(in *model.Instance) *model.GuestConfig {
	return s.guestConfigs.Get(in.GuestKey())
}

func (s *State) FreeHosts(sb *model.SubBlock, w timeline.Window) []string { return s.freeHosts(sb, w) }

// DumpIndexes spells out what is derived from the records, with one project's hosts in one pool for the next 30 hours.
func (s *State) DumpIndexes(project string, pool model.PoolID) string {
	derived := []any{
		slices.Collect(s.timers.All), slices.Collect(s.inUse.Under("")), slices.Collect(s.spots.Under("")), slices.Collect(s.hostIn.Under("")),
		s.unhealthy.Len(), s.waiting.Len(), s.bookingsOn.Len(), s.needHealing.Len(), s.impaired.Len(),
		s.automatic.Len(), s.onHost.Len(), s.consumers.Len(), s.unreserved.Len(),
		s.workIn.Len(), s.withNames.Len(), slices.Collect(s.workEnds.All),
		s.loosened.Len(), s.extensions.Len(), slices.Collect(s.waitlist.All),
		s.lending.lenders.Len(), s.lending.borrowers.Len(), slices.Collect(s.lending.borrowed.Under("")), s.lending.preemptible,
		s.sliced.onCarrier.Len(), s.sliced.loads.Len(), slices.Collect(s.sliced.byUse.All), slices.Collect(s.sliced.byEnd.All),
		slices.Collect(s.sliced.instancesIn.Under("")), s.sliced.instancesOn.Len(), slices.Collect(s.sliced.spotHosts.Under("")),
	}
	for hour := range time.Duration(30) {
		w := timeline.Window{Start: s.Now.Add(hour * time.Hour), End: s.Now.Add((hour + 1) * time.Hour)}
		derived = append(derived, s.ForSale(pool, w), s.booked.Get(project+sep+string(pool)).Peak(w), s.sliced.gpus.Get(project+sep+string(pool)).Peak(w))
	}
	return fmt.Sprint(derived)
}
