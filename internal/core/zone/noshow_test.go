package zone_test

import (
	"time"

	"github.com/berth/berth/internal/core/zone"
)

func keep(name string, pause time.Duration) func(*zone.Tx) error {
	return func(tx *zone.Tx) error { return only(tx.Keep(owner, name, pause)) }
}
