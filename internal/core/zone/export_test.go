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

func (s *State) InstanceByKey(key string) *model.Instance { return Instances.In(s).Get(key) }
func (s *State) RequestByKey(key string) *model.Request   { return Requests.In(s).Get(key) }
func (s *State) GuestConfigCount() int                    { return GuestConfigs.In(s).Len() }
func (s *State) GuestIndexSize() int                      { return s.index.GuestUses.Len() + s.index.GuestBytes.Len() }
func (s *State) SetGuestBytes(project string, n int)      { s.index.GuestBytes.Set(project, n) }

func (s *State) GuestConfigOf(in *model.Instance) *model.GuestConfig {
	return GuestConfigs.In(s).Get(in.GuestKey())
}

func (s *State) FreeHosts(sb *model.SubBlock, w timeline.Window) []string { return s.freeHosts(sb, w) }

// DumpIndexes spells out what is derived from the records, with one project's hosts in one pool for the next 30 hours.
func (s *State) DumpIndexes(project string, pool model.PoolID) string {
	derived := []any{
		slices.Collect(s.index.Timers.All), slices.Collect(s.index.InUse.Under("")), slices.Collect(s.index.Spots.Under("")), slices.Collect(s.index.HostIn.Under("")),
		s.index.Unhealthy.Len(), s.index.Waiting.Len(), s.index.BookingsOn.Len(), s.index.NeedHealing.Len(), s.index.Impaired.Len(),
		s.index.Automatic.Len(), s.index.OnHost.Len(), s.index.Consumers.Len(), s.index.Unreserved.Len(),
		s.index.WorkIn.Len(), s.index.WithNames.Len(), slices.Collect(s.index.WorkEnds.All),
		s.index.Loosened.Len(), s.index.Extensions.Len(), slices.Collect(s.index.Waitlist.All),
		s.index.Lending.Lenders.Len(), s.index.Lending.Borrowers.Len(), slices.Collect(s.index.Lending.Borrowed.Under("")), s.index.Lending.Preemptible,
		s.index.Sliced.OnCarrier.Len(), s.index.Sliced.Loads.Len(), slices.Collect(s.index.Sliced.ByUse.All), slices.Collect(s.index.Sliced.ByEnd.All),
		slices.Collect(s.index.Sliced.InstancesIn.Under("")), s.index.Sliced.InstancesOn.Len(), slices.Collect(s.index.Sliced.SpotHosts.Under("")),
	}
	for hour := range time.Duration(30) {
		w := timeline.Window{Start: s.Now.Add(hour * time.Hour), End: s.Now.Add((hour + 1) * time.Hour)}
		derived = append(derived, s.ForSale(pool, w), s.held(bookedHosts, project, pool).Peak(w), s.held(sliceGPUs, project, pool).Peak(w))
		derived = append(derived, s.held(restingHosts, project, pool).Peak(w), s.held(unreviewedHosts, project, pool).Peak(w))
	}
	return fmt.Sprint(derived)
}
