// Package control owns the way to the state: authorization, the one write path, and
// the timers. It holds no business rules.
package control

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/catalog"
	"github.com/berth/berth/internal/global"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/timeline"
	"github.com/berth/berth/internal/zone"
)

// globalScope is the scope of all that is not zonal. An import refuses a zone of this name.
const globalScope = "global"

// Config says how an installation behaves.
type Config struct {
	Sandbox bool
	// InventPools makes Google's zones exist, and their pools appear on first use.
	InventPools bool
	// StopClockAt, in a sandbox, starts a clock that moves only when told.
	StopClockAt timeline.Time
	// Seed, in a sandbox, chooses the ids that the same calls always get.
	Seed  uint64
	Rules zone.Rules
	// RateLimit is the calls a second that one principal may make. Zero is no limit.
	RateLimit int
	Log       *slog.Logger
}

// Control serves one database.
type Control struct {
	cfg   Config
	store *store.Store

	world      atomic.Pointer[World]
	publishing sync.Mutex
	writers    sync.Map // scope's name: *sync.Mutex
	limiters   sync.Map // member: *rate.Limiter
	changed    chan struct{}
}

// World is every scope at one moment. It never changes.
type World struct {
	Global    *global.State
	zones     map[string]*zone.State
	revisions map[string]int64
	cfg       *Config
}

// Open loads the database, and runs the events that fell due while no server was up.
func Open(ctx context.Context, db *store.Store, cfg Config) (*Control, error) {
	c := &Control{cfg: cfg, store: db, changed: make(chan struct{}, 1)}
	w, err := c.load(ctx)
	if err != nil {
		return nil, fmt.Errorf("load the database: %w", err)
	}
	c.world.Store(w)
	_, err = c.System("berth.install").Write(ctx, Command{Global: true, Decide: func(tx *Tx) error {
		return tx.Global.Install(cfg.Sandbox, rand.Text(), cfg.StopClockAt)
	}})
	if err != nil {
		return nil, err
	}
	return c, c.RunDue(ctx)
}

// Sandbox reports whether this is a sandbox.
func (c *Control) Sandbox() bool { return c.cfg.Sandbox }

// Global returns the latest global state, for signing in. All else goes through Access.
func (c *Control) Global() *global.State { return c.world.Load().Global }

// Wall returns the real time, to the millisecond that Google's timestamps show.
func Wall() timeline.Time { return timeline.At(time.Now().Truncate(time.Millisecond)) }

func (c *Control) load(ctx context.Context) (*World, error) {
	tx, err := c.store.BeginRead(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	scopes, err := tx.Scopes(ctx)
	if err != nil {
		return nil, err
	}
	w := &World{Global: global.New(), zones: map[string]*zone.State{}, revisions: map[string]int64{}, cfg: &c.cfg}
	for _, scope := range scopes {
		if err := w.catchUp(ctx, tx, scope); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// catchUp brings one scope of an unpublished world up to its stored revision.
func (w *World) catchUp(ctx context.Context, tx *store.Tx, scope store.Scope) error {
	kinds := zone.Kinds
	if scope.Name == globalScope {
		kinds = global.Kinds
	}
	if w.revisions[scope.Name] < scope.Horizon {
		w.forget(scope.Name)
		w.revisions[scope.Name] = 0
	}
	changes, err := tx.ChangesSince(ctx, scope.Name, w.revisions[scope.Name], kinds)
	if err != nil {
		return err
	}
	if scope.Name == globalScope {
		w.Global = w.Global.Apply(changes)
	} else {
		w.zones[scope.Name] = w.zone(scope.Name).Apply(scope.Now, changes)
	}
	w.revisions[scope.Name] = scope.Revision
	return nil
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

// publish makes the given scopes of w visible to readers, all at once.
func (c *Control) publish(w *World, scopes []string) {
	c.publishing.Lock()
	defer c.publishing.Unlock()
	next := c.world.Load().clone()
	for _, name := range scopes {
		next.revisions[name] = w.revisions[name]
		if name == globalScope {
			next.Global = w.Global
		} else {
			next.zones[name] = w.zone(name)
		}
	}
	c.world.Store(next)
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func (w *World) zone(name string) *zone.State {
	if z := w.zones[name]; z != nil {
		return z
	}
	return zone.New(name)
}

// Zone returns a zone, or nil if there is none of that name.
func (w *World) Zone(name string) *zone.State {
	if z := w.zones[name]; z != nil && z.HasHosts() {
		return z
	}
	if _, known := slices.BinarySearch(catalog.GoogleZones(), name); known && w.cfg.InventPools {
		return w.zone(name)
	}
	return nil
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

func (w *World) env(now timeline.Time, seed uint64) zone.Env {
	return zone.Env{Now: now, Seed: seed, Catalog: w.Global.Catalog, Limits: w.Global.Limits, InventPools: w.cfg.InventPools, Rules: w.cfg.Rules}
}
