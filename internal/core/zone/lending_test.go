package zone_test

import (
	"time"

	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
)

func lend(name string, notice time.Duration) func(*zone.Tx) error {
	return func(tx *zone.Tx) error { return only(tx.Lend(owner, name, notice)) }
}

func stopLending(name string) func(*zone.Tx) error {
	return func(tx *zone.Tx) error { return only(tx.StopLending(owner, name)) }
}

func borrower(id, host string) job {
	return job{model.Work{ID: id, User: "borrower", Projects: []string{"team-c"}, GPUs: 4, Preemptible: true}, host}
}

// waitingPass is a pass in which a reservation's own work waits for so many hosts.
func waitingPass(name string, hosts int, jobs ...job) func(*zone.Tx) error {
	return func(tx *zone.Tx) error {
		seen := workReport(tx, jobs)
		seen.Waiting = map[string]model.Demand{owner + "/" + name: {Hosts: hosts}}
		return only(passWith(tx, seen))
	}
}
