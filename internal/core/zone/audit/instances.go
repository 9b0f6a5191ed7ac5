package audit

import (
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/core/zone/model"
)

func (c *checker) instances() {
	c.consuming = map[string]int{}
	onHost := map[string][]*model.Instance{}
	for in := range recordsOf[*model.Instance](c.s) {
		if in.Status != model.Running {
			c.want(in.Host == "" && in.Reservation == "" && in.Lender == "", "instance %s is %s, but holds a host", in.Key(), in.Status)
			continue
		}
		sb := c.hosts[in.Host]
		if c.want(sb != nil && sb.Name == in.SubBlock && sb.Pool == in.Pool(), "instance %s is on no host of its type", in.Key()) {
			onHost[in.Host] = append(onHost[in.Host], in)
			c.instance(in)
		}
	}
	for _, host := range slices.Sorted(maps.Keys(onHost)) {
		c.occupants(host, onHost[host])
	}
}

// instance checks that a running instance is on a host that it has a right to.
func (c *checker) instance(in *model.Instance) {
	holder, want := model.Holder{}, in.Holder()
	for _, b := range c.tenures[in.Host] {
		if b.Stage == model.Started {
			holder = b.Holder
		}
	}
	if in.Model == model.Spot {
		want = model.Holder{}
	}
	if r := c.s.ReservationByKey(in.Lender); in.Lender != "" {
		if c.want(r != nil && r.Lends() && in.Model == model.Spot, "instance %s may not borrow from reservation %s", in.Key(), in.Lender) {
			want = r.Holder()
		}
	}
	if r := c.s.ReservationByKey(in.Reservation); in.Reservation != "" {
		if c.want(r != nil && r.UsableBy(in.Project) && r.Admits(in), "instance %s may not consume reservation %s", in.Key(), in.Reservation) {
			want = r.Holder()
		}
	}
	if b := c.s.Booking(want); b != nil && holder.Kind == model.CarrierHolder && b.SlicesOn(holder.Name) > 0 {
		holder = want
	}
	entitled := holder == want && (in.Model != model.Bound || holder.Kind == model.ReservationHolder)
	c.want(entitled, "instance %s is on host %s, which belongs to %q", in.Key(), in.Host, holder)
}

// occupants checks that a host's instances fit on it, and in the slices that their reservations have there.
func (c *checker) occupants(host string, instances []*model.Instance) {
	gpus, spots, inReservation := 0, 0, map[string]int{}
	for _, in := range instances {
		gpus, spots = gpus+in.Spec.GPUs, spots+bit.Of(in.Model == model.Spot)
		inReservation[in.Reservation]++
		c.want(len(instances) == 1 || in.Slice.IsSet(), "host %s runs two instances", host)
	}
	c.want(len(instances) == 1 || gpus <= instances[0].Slice.HostGPUs(), "host %s runs instances with %d GPUs", host, gpus)
	c.want(spots == 0 || spots == len(instances), "host %s runs spot instances beside others", host)
	c.want(slices.Equal(instances, c.s.InstancesOn(host)), "host %s shows other instances than run on it", host)
	for key, count := range inReservation {
		switch r := c.s.ReservationByKey(key); {
		case r == nil:
		case r.Slice.IsSet():
			has := slices.DeleteFunc(c.s.BookingOf(r).Slots(), func(s model.Slot) bool { return s.Host != host })
			c.want(count <= len(has), "reservation %s has %d slices of host %s, but runs %d instances there", key, len(has), host, count)
			c.consuming[key] += count
		default:
			c.consuming[key]++
		}
	}
}
