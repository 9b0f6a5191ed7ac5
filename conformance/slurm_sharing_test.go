package conformance

import (
	"testing"
	"time"
)

func onHost(host string) string {
	if host == "" {
		return ""
	}
	return " -w " + host
}

func (c *busySlurm) Borrow(host string) string {
	c.t.Helper()
	return c.submit(slurmOutsider + " --signal=R:CONT@1 --exclusive --gres=gpu:8" + onHost(host))
}

// Claim's job has the lowest priority, which must not matter.
func (c *busySlurm) Claim(project, reservation, host string) string {
	c.t.Helper()
	const options = " --nice=200000 --exclusive --gres=gpu:8"
	return c.submit(slurmHolder + " -A " + project + " --reservation=berth_" + project + "_" + reservation + options + onHost(host))
}

func (c *busySlurm) HostOf(id string) string {
	return squeeze(c.try("squeue -h -t RUNNING -o %N -j " + id).stdout)
}

// Settle counts on both of Slurm's schedulers running each second.
func (*busySlurm) Settle() { time.Sleep(2500 * time.Millisecond) }

func newSharedSlurm(t *testing.T, hosts ...string) (site, *busySlurm) {
	t.Parallel()
	cluster := startSlurmNodes(t, hosts, []string{"team-a", "team-b"})
	return newSite(t, cluster, hosts), cluster
}

func TestSlurmLendsAndTakesBack(t *testing.T) {
	hosts := []string{"n1", "n2", "n3"}
	s, _ := newSharedSlurm(t, hosts...)
	lendsAndTakesBack(s, hosts)
}

func TestSlurmTakesNoOrdinaryJobForABorrower(t *testing.T) {
	s, c := newSharedSlurm(t, "n1", "n2")
	s.run("berth compute reservations create r --vm-count=1 --machine-type=" + eightGPUs + " && berth bookings lend r --notice=1s")
	s.pass()
	time.Sleep(time.Second)
	// It starts after the reservation has, as a borrower does, and its host then joins that.
	ordinary := c.Intrude("n2")
	s.started(ordinary)
	s.pass()
	s.run("berth compute reservations update r --vm-count=2")
	s.sync(s.syncArgs()).says("update berth_team-a_r MaxStartDelay=0 ", "mark "+ordinary+" .* is no borrower", "MaxStartDelay=0:01")
	own := c.Claim("team-a", "r", "n2")
	for range 2 {
		s.pass()
		s.wantWaiting(own)
	}
	s.wantOn("n2", ordinary)
	s.deliveries().says("OCCUPIED .*" + ordinary)
}

const twoGPUs = "a3-highgpu-2g"

// bookSlices gives team-a and team-b two and four GPUs of the second host, while an outsider has the first.
func bookSlices(s site, hosts []string) (outsider string) {
	outsider = s.cluster.Intrude(hosts[0])
	s.started(outsider)
	s.pass()
	s.run("berth pools update " + eightGPUs + " --slices=true --settle-time=0s")
	s.run("berth compute reservations create small --project=team-a --vm-count=1 --machine-type=" + twoGPUs)
	s.run("berth compute reservations create large --project=team-b --vm-count=2 --machine-type=" + twoGPUs)
	return outsider
}

func TestSlurmSharesAHostInSlices(t *testing.T) {
	hosts := []string{"n1", "n2", "n3"}
	s, c := newSharedSlurm(t, hosts...)
	bookSlices(s, hosts)
	s.sync(s.syncArgs()).says("create berth_team-a_small", "create berth__carrier_n2", "cores but not its GPUs", "PrivateData")
	small := func(options string) string {
		return c.submit(slurmHolder + " -A team-a --reservation=berth_team-a_small " + options)
	}

	t.Log("each tenant has its cores and no more, and an outsider has none of those that are left")
	a, b := small("-c2 --gres=gpu:2"), c.submit(slurmHolder+" -A team-b --reservation=berth_team-b_large -c4 --gres=gpu:4")
	beyond, outsider := small("-c1"), c.submit(slurmOutsider+" -c1 -w n2")
	s.started(a)
	s.started(b)
	s.wantWaiting(beyond, outsider)
	s.wantOn("n2", a, b)
	s.pass()
	s.deliveries().is("DELIVERED DELIVERED")

	t.Log("a reservation grows on to another host and shrinks again, and no job stops")
	s.run("berth compute reservations update small --vm-count=3")
	s.sync(s.syncArgs()).says("delete berth_team-a_small", "create berth_team-a_small")
	s.started(beyond)
	c.Finish(beyond)
	s.pass()
	s.run("berth compute reservations update small --vm-count=1")
	s.sync(s.syncArgs())
	s.run("squeue -h -j " + a + " -O State,RestartCnt,Reservation:40").is("RUNNING 0 berth_team-a_small")
	s.run("scontrol -o show reservations | cut -d' ' -f1 | sort").is(
		"ReservationName=berth__carrier_n2 ReservationName=berth_team-a_small ReservationName=berth_team-b_large")
	s.wantOn("", outsider)

	t.Log("a tenant whose GPUs a neighbour has taken is not shown as delivered, the operator is told whose work that is, and --clear-after gets them back")
	c.Finish(a)
	c.Finish(b)
	// It would move to the last host, if that were free.
	greedy, last := small("-c1 --gres=gpu:7"), c.Intrude("n3")
	s.started(greedy)
	s.started(last)
	s.pass()
	s.run("berth bookings list --filter=name=large --format='value(delivery,deliveryCause)'").says("OCCUPIED Foreign work runs on n2: " + greedy + " ")
	s.run("berth pools update " + eightGPUs + " --clear-after=0s")
	s.passUntil("remove " + greedy)
	c.run("scontrol show job " + greedy).says("another tenant has booked this job's hosts")
	c.Finish(greedy)
	s.pass()
	c.Finish(last)

	t.Log("a carrier that fails takes its slices to another host")
	s.pass()
	c.Break("n2")
	s.passUntil("create berth__carrier_n3")
	if host := s.started(small("-c2 --gres=gpu:2")); host != "n3" {
		t.Errorf("the job runs on %s", host)
	}
	s.pass()
	s.deliveries().is("DELIVERED DELIVERED")
}
