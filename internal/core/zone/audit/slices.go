package audit

import (
	"cmp"
	"maps"

	"github.com/berth/berth/internal/core/zone/model"
)

// slices checks that a booking's slices lie on carriers that last as long as it does, and that its plan is theirs.
func (c *checker) slices(b *model.Booking) {
	carried, planned := map[model.Slot]int{}, map[model.Slot]int{}
	for _, share := range b.Carriers {
		carrier := c.s.Booking(model.Carrier(share.Carrier))
		exists := carrier != nil && carrier.Pool == b.Pool && carrier.Count() == 1 && len(carrier.Plan) == 1 && share.Count > 0
		if !c.want(exists, "booking %s has slices on no carrier", b.Holder) {
			continue
		}
		covers := carrier.Window.Start <= max(b.Window.Start, c.s.Now) && b.Window.End <= carrier.Window.End
		c.want(covers, "booking %s outlasts its carrier %s", b.Holder, share.Carrier)
		slot := model.Slot{SubBlock: carrier.Plan[0].SubBlock}
		if b.Stage != model.Planned {
			slot.Host = cmp.Or(carrier.Plan[0].Hosts...)
		}
		carried[slot] += share.Count
		c.carried[share.Carrier] = append(c.carried[share.Carrier], b)
	}
	for _, share := range b.Plan {
		for _, host := range share.Hosts {
			planned[model.Slot{SubBlock: share.SubBlock, Host: host}]++
		}
		if missing := share.Count - len(share.Hosts); missing != 0 {
			planned[model.Slot{SubBlock: share.SubBlock}] = missing
		}
	}
	c.want(maps.Equal(carried, planned), "booking %s shows other hosts than its carriers have", b.Holder)
	c.want(b.Shape.Blocks == 0 || len(b.Carriers) == 1, "booking %s is dense, but on %d hosts", b.Holder, len(b.Carriers))
}

// carriers checks that no GPU of a carrier is promised twice, and that none outlasts its slices.
// A carrier is a booking of one host, so the sub-blocks' check covers the rest.
func (c *checker) carriers() {
	for carrier := range recordsOf[*model.Booking](c.s) {
		name := carrier.Holder.Name
		if !carrier.IsCarrier() || !c.want(len(c.carried[name]) > 0, "carrier %s has no slices", name) {
			continue
		}
		var claims []claim
		for _, b := range c.carried[name] {
			w, gpus := b.Window.From(c.s.Now), b.SlicesOn(name)*b.Slice.GPUs
			claims = append(claims, claim{at: w.Start, promised: gpus}, claim{at: w.End, promised: -gpus})
		}
		most, has := peak(claims).promised, c.carried[name][0].Slice.HostGPUs()
		c.want(most <= has, "carrier %s has %d GPUs, but %d are promised at once", name, has, most)
		keepsHost := carrier.Stage == model.Started || c.s.SubBlock(carrier.Pool, carrier.Plan[0].SubBlock).Impaired()
		needed := claims[len(claims)-1].at == carrier.Window.End && (keepsHost || claims[0].at == carrier.Window.Start)
		c.want(needed, "carrier %s holds its host for longer than its slices need", name)
	}
}
