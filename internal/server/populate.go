package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"

	"github.com/berth/berth/internal/api/compute"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
	"github.com/berth/berth/internal/wire/inventory"
)

// populator reads the files that the configuration names, and returns the function that loads them. That
// goes through the API, so that start-up obeys the same rules as 'berth fleet import'.
func populator(c *control.Control, cfg Config) (func(context.Context) error, error) {
	var types []catalog.MachineType
	if cfg.MachineTypes != "" {
		data, err := os.ReadFile(cfg.MachineTypes)
		if err != nil {
			return nil, err
		}
		if types, err = catalog.Parse(data); err != nil {
			return nil, fmt.Errorf("%s: %w", cfg.MachineTypes, err)
		}
	}
	file := &inventory.File{Groups: cfg.Groups}
	if cfg.Fleet != "" {
		var err error
		if file, err = inventory.ReadFile(cfg.Fleet, cfg.FleetOptions); err != nil {
			return nil, fmt.Errorf("%s: %w", cfg.Fleet, err)
		}
		for _, notice := range file.Notices {
			cfg.Log.Warn(notice, "file", cfg.Fleet)
		}
	}
	return func(ctx context.Context) error {
		if types == nil && file.Groups == nil && !cfg.Demo {
			return nil
		}
		self := selfClient(c, cfg)
		if types != nil {
			if err := self.Do(ctx, http.MethodPost, "/berth/v1/machineTypes", berthv1.MachineTypes{MachineTypes: types}, nil); err != nil {
				return fmt.Errorf("%s: %w", cfg.MachineTypes, err)
			}
		}
		if file.Groups != nil {
			if err := importOnce(ctx, c, self, file, cfg); err != nil {
				return fmt.Errorf("%s: %w", cmp.Or(cfg.Fleet, "the fleet"), err)
			}
		}
		if cfg.Demo {
			return seedDemo(ctx, c, self)
		}
		return nil
	}, nil
}

// selfClient calls the server's own APIs, with every permission.
func selfClient(c *control.Control, cfg Config) *client.Client {
	asSystem := func(*http.Request) (iam.Caller, error) { return iam.System, nil }
	return client.InProcess(apis(compute.Config{Control: c, Identify: asSystem, Log: cfg.Log}, cfg.Data, nil))
}

// importOnce leaves out a fleet that the last start imported, which would undo what an operator has imported since.
func importOnce(ctx context.Context, c *control.Control, self *client.Client, file *inventory.File, cfg Config) error {
	digest := digestOf(file.Groups)
	if c.Global().Installation().Fleet == digest {
		return nil
	}
	var result berthv1.FleetChange
	if err := self.Do(ctx, http.MethodPost, "/berth/v1/hosts", berthv1.ImportOf(file, cfg.FleetOptions, false), &result); err != nil {
		return err
	}
	for _, m := range result.MachineTypes {
		cfg.Log.Info("machine type added", "name", m.Name, "gpu", m.GPU, "gpus", m.GPUs, "cpus", m.CPUs, "memoryGb", m.MemoryGB)
	}
	cfg.Log.Info("fleet imported", "added", result.Added, "moved", result.Moved, "unchanged", result.Unchanged, "unlisted", result.Unlisted)
	if n := len(result.Impact.Short) + len(result.Impact.Spread); n > 0 {
		cfg.Log.Warn("moving hosts has left bookings short or spread out; see 'berth bookings list'", "bookings", n)
	}
	return c.System("berth.install").ChangeGlobal(ctx, func(tx *global.Tx) error {
		tx.NoteFleet(digest)
		return nil
	})
}

// digestOf tells fleets apart. Databases hold its result, so a change to the text that is hashed has every server import its file again.
func digestOf(groups []inventory.Group) string {
	hash := sha256.New()
	for _, g := range groups {
		fmt.Fprintf(hash, "{%s %s %s %s %s %s %t 0}\n", g.Hosts, g.Zone, g.Cluster, g.Block, g.SubBlock, g.MachineType, g.BlockUnnamed)
		if g.MachineType == "" {
			fmt.Fprintln(hash, g.Hardware)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}
