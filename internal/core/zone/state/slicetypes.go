package state

import (
	"github.com/berth/berth/internal/core/zone/model"
)

// SliceFor returns what part of one of the zone's hosts a machine type is. It is zero if the zone has a pool of
// that very type, or none that sells such slices.
func (tx *Tx) SliceFor(machineType string) model.Slice {
	return tx.SliceAmong(machineType, func(pool model.PoolID) bool { return tx.Settings(pool).Slices })
}

// SliceAmong is SliceFor in the chosen pools. Of several, that with the largest hosts has it.
func (tx *Tx) SliceAmong(machineType string, chosen func(model.PoolID) bool) (found model.Slice) {
	if tx.Calendars[model.PoolFor(machineType)] != nil {
		return found
	}
	part := tx.Env.Catalog.Type(machineType)
	for _, pool := range tx.Pools() {
		host := tx.Env.Catalog.Type(pool.MachineType())
		if part != nil && part.IsSliceOf(host) && host.GPUs > found.HostGPUs() && chosen(pool) {
			found = model.Slice{MachineType: machineType, Pool: pool, GPUs: part.GPUs, PerHost: host.GPUs / part.GPUs}
		}
	}
	return found
}

// SlicesOf returns the slices that a pool sells, smallest first.
func (tx *Tx) SlicesOf(pool model.PoolID) (sold []model.Slice) {
	for _, part := range tx.Env.Catalog.Slices(tx.Env.Catalog.Type(pool.MachineType())) {
		if slice := tx.SliceFor(part.Name); slice.Pool == pool {
			sold = append(sold, slice)
		}
	}
	return sold
}
