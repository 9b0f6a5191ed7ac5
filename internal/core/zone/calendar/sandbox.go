package calendar

import (
	"fmt"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// UsePool invents a sandbox's pool on first use: 4 blocks of 16 sub-blocks of 18 hosts.
func UsePool(tx *state.Tx, pool model.PoolID) error {
	const blocks, racksPerBlock, hostsPerRack = 4, 16, 18
	if tx.Calendars[pool] != nil || !tx.Env.InventPools || tx.Env.Catalog.IsDerivedSlice(pool.MachineType()) {
		return nil
	}
	var racks []record.Change
	for rack := range blocks * racksPerBlock {
		sb := &model.SubBlock{Pool: pool, Cluster: tx.Name + "-cluster"}
		sb.Name, sb.Block = fmt.Sprintf("%s-rack%02d", pool, rack+1), fmt.Sprintf("%s-block%d", pool, rack/racksPerBlock+1)
		for i := range hostsPerRack {
			host := fmt.Sprintf("%s-%04d", pool, rack*hostsPerRack+i+1)
			if other := tx.SubBlockOf(host); other != nil {
				return problem.Invalid("host", host, "It is in the fleet as a %s, so a pool of %s cannot be invented.", other.Pool, pool)
			}
			sb.Hosts = append(sb.Hosts, model.Host{Name: host})
		}
		racks = append(racks, record.Put(sb))
	}
	tx.Change(racks...)
	return nil
}
