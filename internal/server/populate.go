package server

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"

	"github.com/berth/berth/internal/berthv1"
	"github.com/berth/berth/internal/catalog"
	"github.com/berth/berth/internal/client"
	"github.com/berth/berth/internal/computeapi"
	"github.com/berth/berth/internal/control"
	"github.com/berth/berth/internal/demo"
	"github.com/berth/berth/internal/iam"
	"github.com/berth/berth/internal/inventory"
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
	if cfg.Fleet != "" {
		var err error
		if cfg.Groups, err = inventory.ReadFile(cfg.Fleet, inventory.Defaults{}); err != nil {
			return nil, fmt.Errorf("%s: %w", cfg.Fleet, err)
		}
	}
	return func(ctx context.Context) error {
		if types == nil && cfg.Groups == nil && !cfg.Demo {
			return nil
		}
		self := client.InProcess(apis(computeapi.Config{Control: c, Identify: func(*http.Request) (iam.Caller, error) { return iam.System, nil }, Log: cfg.Log}))
		if types != nil {
			if err := self.Do(ctx, http.MethodPost, "/berth/v1/machineTypes", berthv1.MachineTypes{MachineTypes: types}, nil); err != nil {
				return fmt.Errorf("%s: %w", cfg.MachineTypes, err)
			}
		}
		if cfg.Groups != nil {
			var result berthv1.Imported
			if err := self.Do(ctx, http.MethodPost, "/berth/v1/hosts", berthv1.Import{Groups: cfg.Groups}, &result); err != nil {
				return fmt.Errorf("%s: %w", cmp.Or(cfg.Fleet, "the fleet"), err)
			}
			cfg.Log.Info("fleet imported", "added", result.Added, "unchanged", result.Unchanged)
		}
		if cfg.Demo {
			return demo.Seed(ctx, self)
		}
		return nil
	}, nil
}
