package control

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/core/zone/state"
)

// World is every scope at one moment. It never changes.
type World struct {
	Global    *global.State
	zones     map[string]*state.State
	revisions map[string]int64
	cfg       *Config
}

func emptyWorld(cfg *Config) *World {
	return &World{Global: global.New(), zones: map[string]*state.State{}, revisions: map[string]int64{}, cfg: cfg}
}

// forget empties one scope of an unpublished world.
func (w *World) forget(scope string) {
	if delete(w.zones, scope); scope == globalScope {
		w.Global = global.New()
	}
}

func (w *World) clone() *World {
	return &World{Global: w.Global, zones: maps.Clone(w.zones), revisions: maps.Clone(w.revisions), cfg: w.cfg}
}

func (w *World) zone(name string) *state.State {
	if z := w.zones[name]; z != nil {
		return z
	}
	return state.New(name)
}

// Zone returns a zone, or nil if there is none of that name.
func (w *World) Zone(name string) *state.State {
	if z := w.zones[name]; z != nil && z.HasHosts() {
		return z
	}
	if _, known := slices.BinarySearch(catalog.GoogleZones(), name); known && w.cfg.InventPools {
		return w.zone(name)
	}
	return nil
}

// StoredZones returns every zone that has been written to, in name order, even one that has lost all its hosts.
func (w *World) StoredZones() []*state.State {
	return slices.SortedFunc(maps.Values(w.zones), func(a, b *state.State) int { return strings.Compare(a.Name, b.Name) })
}

// ZoneNames returns every zone's name, sorted.
func (w *World) ZoneNames() []string {
	var names []string
	if w.cfg.InventPools {
		names = slices.Clone(catalog.GoogleZones())
	}
	for name, z := range w.zones {
		if z.HasHosts() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Regions returns every region's name, sorted.
func (w *World) Regions() []string {
	regions := w.ZoneNames()
	for i, name := range regions {
		regions[i] = catalog.RegionOf(name)
	}
	slices.Sort(regions)
	return slices.Compact(regions)
}

// ZonesIn returns the names of a region's zones, sorted.
func (w *World) ZonesIn(region string) []string {
	return slices.DeleteFunc(w.ZoneNames(), func(name string) bool { return catalog.RegionOf(name) != region })
}

// InventsPools reports whether a pool appears in any zone when it is first used.
func (w *World) InventsPools() bool { return w.cfg.InventPools }

// Rules returns the limits that the server runs under.
func (w *World) Rules() *state.Rules { return &w.cfg.Rules }

func (w *World) env(now timeline.Time, seed uint64) state.Env {
	return state.Env{
		Now: now, Seed: seed, InventPools: w.cfg.InventPools, Rules: w.cfg.Rules,
		Catalog: w.Global.Catalog, Limits: w.Global.Limits, HasProject: w.Global.HasProject, CheckConsumer: w.Global.CheckConsumer,
	}
}
