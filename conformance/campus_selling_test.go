package conformance

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestSlurmSiteSellsOnlyWhatItHas(t *testing.T) {
	onCampus(t,
		story{"its own reservation", sitesReservationIsNotSold},
		story{"a recurring reservation", recurringReservationIsNotSold},
		story{"a reservation that comes after the grant", bookingLeavesSitesReservation},
		story{"a private partition and lost GPUs", privateAndUnfitNodesAreNotSold},
		story{"a booked node goes to its holder's partition", holderFollowsItsNodeToItsPartition},
		story{"a pool for some projects", poolIsForItsProjects},
		story{"maintenance", maintenanceIsNotSold},
		story{"a quiet pass", quietPassWritesNothing},
	)
}

func TestSlurmSiteDeliversBesideOtherWork(t *testing.T) {
	onCampus(t,
		story{"a full queue", defaultsDeliverAgainstAFullQueue},
		story{"the project's own long job", ownJobIsInTheWay},
		story{"the project's own job on its hosts", ownJobOccupiesOnceAnotherWaits},
		story{"a slice beside small jobs", sliceGoesBesideOutsiders},
		story{"a busy carrier changes", busyCarrierStaysShut},
		story{"a partition shuts for a while", hostsStayHeldWhilePartitionIsShut},
		story{"a slice just before a booking", gapBeforeABookingIsDelivered},
		story{"a slice booked ahead beside larger jobs", sliceAheadGetsFreeCores},
		story{"a slice beside work that ends within the minute", sliceBesideBriefWorkGetsFreeCores},
		story{"a slice whose neighbours change within the minute", sliceBetweenNeighboursGetsCores},
		story{"a slice under an exclusive job", sliceUnderAnExclusiveJobIsHeld},
	)
}

const siteReserves = "scontrol create reservation Users=root "

func defaultsDeliverAgainstAFullQueue(c *campus) {
	c.run("berth pools list --filter=machineType=" + eightGPUs + " --format='value(settings.leadTime)'").says(`^2d(\dm)?$`)
	start := time.Now().Add(5 * time.Second).Truncate(time.Second)
	c.reserveAt("vision", "r", 2, eightGPUs, start, 4*time.Hour).succeeds()
	c.passes()
	queue := c.slurm.submit(as("outsiders") + "--array=1-8 -t 1-0 " + wholeOf[eightGPUs])
	own := c.slurm.submit(within("vision", "r") + "--nice=100000 -N2 " + wholeOf[eightGPUs])
	c.pollUntil("the queue has the other hosts", func() bool { return strings.Count(c.run("squeue -h -t RUNNING -j "+queue).stdout, "\n") >= 2 })
	time.Sleep(time.Until(start))
	c.wantStarted(own)
	c.passes()
	c.shows("r", "delivery").is("DELIVERED")
}

func sitesReservationIsNotSold(c *campus) {
	c.run(siteReserves + "ReservationName=course StartTime=now Duration=1-0 Nodes=h[1-2]")
	c.pass()
	c.closures().says(`RESERVED h\[1-2\] course`)
	c.reserveNow("vision", "r", 3, eightGPUs).fails("closed", "2 of the 3")
	c.reserveNow("vision", "r", 2, eightGPUs).succeeds()
	c.passes()
	c.wantHosts("r", "h[3-4]")
	c.wantDelivered("r")

	c.t.Log("its hosts are for sale after it, and once it has gone")
	c.reserveAt("speech", "later", 4, eightGPUs, time.Now().Add(25*time.Hour), time.Hour).succeeds()
	c.run("scontrol delete ReservationName=course")
	c.pass()
	c.reserveNow("speech", "s", 2, eightGPUs).succeeds()
	c.passes()
	c.wantDelivered("s")
}

func recurringReservationIsNotSold(c *campus) {
	const day = 24 * time.Hour
	first := time.Now().Add(6 * time.Hour)
	c.run(siteReserves + "ReservationName=nightly Flags=DAILY Duration=2:00:00 Nodes=h1 StartTime=" + slurmTime(first))
	c.pass()
	c.reserveAt("vision", "r", 4, eightGPUs, first.Add(5*day), time.Hour).fails("closed")
	c.reserveAt("vision", "between", 4, eightGPUs, first.Add(day+3*time.Hour), 12*time.Hour).succeeds()
	c.reserveAt("vision", "across", 3, eightGPUs, first.Add(-time.Hour), day).succeeds()
	c.reserveNow("vision", "r", 4, eightGPUs).succeeds()
	c.passes()
	c.wantHosts("across", "h[2-4]")
	c.run("scontrol show reservation berth_vision_across && scontrol show reservation berth_vision_between")
	c.wantDelivered("r")
}

func bookingLeavesSitesReservation(c *campus) {
	c.reserveNow("vision", "r", 3, eightGPUs).succeeds()
	taken := c.namedHosts(c.booking("r"))[0]
	c.run(siteReserves + "ReservationName=course StartTime=now Duration=1-0 Nodes=" + taken)
	c.passes()
	c.slurm.Finish(c.wantDelivered("r"))

	c.t.Log("with no host to move to, it is short, and the rest are still held")
	taken = c.namedHosts(c.booking("r"))[0]
	c.run(siteReserves + "ReservationName=exam Flags=OVERLAP,IGNORE_JOBS StartTime=now Duration=1-0 Nodes=" + taken)
	c.passes()
	c.shows("r", "short,delivery").is("1 UNENFORCED")
	c.runs(within("vision", "r") + "-N2 " + wholeOf[eightGPUs])

	c.t.Log("a booking whose only host is closed costs nothing")
	c.reserveNow("speech", "s", 1, fourA100s).succeeds()
	c.run(siteReserves + "ReservationName=visitors StartTime=now Duration=1-0 Nodes=a1")
	c.passes()
	c.shows("s", "delivery").is("UNENFORCED")
	c.wantUnbilled("s")
	c.run("scontrol delete ReservationName=visitors")
	c.passes()
	c.wantDelivered("s")
}

func privateAndUnfitNodesAreNotSold(c *campus) {
	c.closures().says(`RESTRICTED a3 .*biology`, `UNFIT a2`)
	c.reserveNow("vision", "r", 2, fourA100s).fails("closed", "1 of the 2")
	c.reserveNow("vision", "r", 1, fourA100s).succeeds()
	c.passes()
	c.wantHosts("r", "a1")
	c.wantDelivered("r")
	c.reserveNow("speech", "s", 1, fourA100s).fails()

	c.t.Log("the lab's node stays its own, to use or to book")
	const ownNode = "--exclusive --gres=gpu:a100:4 -p biology"
	c.slurm.Finish(c.runs(as("biology") + ownNode))
	c.pass()
	c.reserveNow("biology", "b", 2, fourA100s).fails("1 of the 2")
	c.reserveNow("biology", "b", 1, fourA100s).succeeds()
	c.passes()
	c.shows("b", "delivery").is("DELIVERED")
	c.runs(within("biology", "b") + ownNode)
}

func holderFollowsItsNodeToItsPartition(c *campus) {
	c.reserveNow("biology", "b", 2, fourA100s).succeeds()
	c.passes()
	c.shows("b", "delivery,deliveryCause").says(`^UNENFORCED\s.*has all of a\[1,3\]`)
	c.slurm.try("sbatch --wrap=true " + within("biology", "b") + "-N2 " + wholeOf[fourA100s] + " --partition=a100,biology").fails()
	c.t.Cleanup(func() {
		c.run("scontrol update PartitionName=biology Nodes=a3; scontrol update PartitionName=a100 Nodes=a[1-2]")
	})
	c.run("scontrol update PartitionName=biology Nodes=a[1,3] && scontrol update PartitionName=a100 Nodes=a2")
	c.passes()
	c.shows("b", "delivery").is("DELIVERED")
	line := c.run("berth run b --project=biology --dry-run -- --wrap=true").stdout
	c.runs(within("biology", "b") + "-N2 " + wholeOf[fourA100s] + " " + partitionFlag.FindString(line))
}

func poolIsForItsProjects(c *campus) {
	c.run("berth pools update " + eightGPUs + " --projects=speech,biology")
	c.reserveNow("vision", "r", 1, eightGPUs).fails()
	c.reserveAt("vision", "r", 1, eightGPUs, time.Now().Add(time.Hour), time.Hour).fails()
	c.reserveNow("speech", "s", 1, eightGPUs).succeeds()
	c.passes()
	c.wantDelivered("s")
}

func maintenanceIsNotSold(c *campus) {
	start := time.Now().Add(time.Second).Truncate(time.Second).Add(time.Second)
	c.run("berth maintenance schedule --sub-block=r1 --end=+1d --start=" + rfc3339(start))
	c.reserveAt("vision", "r", 3, eightGPUs, start.Add(time.Hour), 4*time.Hour).fails("2 of the 3")
	c.reserveNow("vision", "r", 3, eightGPUs).fails("2 of the 3")
	c.reserveNow("vision", "r", 2, eightGPUs).succeeds()
	time.Sleep(time.Until(start))
	c.passes()
	c.wantHosts("r", "h[3-4]")
	c.wantDelivered("r")
}

func quietPassWritesNothing(c *campus) {
	c.run(siteReserves + "ReservationName=nightly Flags=DAILY Duration=2:00:00 Nodes=h1 StartTime=now")
	c.runs(as("outsiders") + "-p h100 --gres=gpu:1 -w h2")
	c.pass()
	c.reserveNow("vision", "r", 1, eightGPUs).succeeds()
	c.reserveAt("speech", "later", 2, eightGPUs, time.Now().Add(6*time.Hour), time.Hour).succeeds()
	c.passes()
	c.wantDelivered("r")
	// So long an interval spares the sync's lease a renewal.
	const interval = "--interval=1h"
	c.pass(interval)
	c.pass(interval)
	files := fmt.Sprintf("stat -c '%%n %%s %%y' %s/*", c.data)
	before := c.run(files).stdout
	// Nothing that the sync reports may follow the clock.
	time.Sleep(time.Second)
	c.pass(interval, "--format=json").is("[]")
	c.run(files).is(before)
}

func ownJobIsInTheWay(c *campus) {
	long := c.runs(as("vision") + "-t 2-0 -N2 -w h1,h2 " + wholeOf[eightGPUs])
	c.pass()
	c.reserveNow("vision", "r", 3, eightGPUs).fails("2 of the 3", "earliest start")
	c.reserveAt("vision", "r", 3, eightGPUs, time.Now().Add(time.Hour), time.Hour).fails("2 of the 3", "earliest start")
	c.reserveNow("vision", "r", 2, eightGPUs).succeeds()
	c.passes()
	c.wantHosts("r", "h[3-4]")
	c.wantDelivered("r")
	c.wantRunning(long)
}

func ownJobOccupiesOnceAnotherWaits(c *campus) {
	c.run("berth pools update " + eightGPUs + " --clear-after=0s")
	c.reserveNow("vision", "r", 4, eightGPUs).succeeds()
	long := c.runs(as("vision") + "-t 2-0 " + wholeOf[eightGPUs])
	c.passes()
	c.shows("r", "delivery").is("DELIVERED")
	waiting := c.slurm.submit(within("vision", "r") + "-N4 " + wholeOf[eightGPUs])
	c.slurm.Settle()
	c.passes()
	c.shows("r", "delivery").is("OCCUPIED")

	c.t.Log("not even --clear-after stops it")
	c.passes()
	c.wantRunning(long)
	c.slurm.Finish(long)
	c.wantStarted(waiting)
	c.pass()
	c.shows("r", "delivery").is("DELIVERED")
}

func sliceGoesBesideOutsiders(c *campus) {
	c.run("berth pools update " + eightGPUs + " --slices=true")
	var small []string
	for i := range 4 {
		small = append(small, c.slurm.submit(fmt.Sprintf("%s -p h100 -t 1-0 --gres=gpu:1 -w h%d", as("outsiders"), i+1)))
	}
	for _, id := range small {
		c.wantStarted(id)
	}
	c.pass()
	c.reserveNow("vision", "r", 1, twoGPUs).succeeds()
	c.passes()
	c.slurm.Finish(c.wantDelivered("r"))
	c.runs(within("vision", "r") + "-p h100 --gres=gpu:2")
	c.passes()
	c.shows("r", "delivery").is("DELIVERED")
	c.wantRunning(small...)
}

func busyCarrierStaysShut(c *campus) {
	c.run("berth pools update " + eightGPUs + " --slices=true")
	c.reserveNow("vision", "r", 1, twoGPUs).succeeds()
	c.passes()
	first := c.wantDelivered("r")
	host := c.job(first, "NodeList")
	outsider := c.slurm.submit(as("outsiders") + "-p h100 --gres=gpu:h100:6 -w " + host)
	c.reserveNow("speech", "s", 1, twoGPUs).succeeds()
	c.passes()
	c.slurm.Settle()
	second := c.wantDelivered("s")
	if got := c.job(second, "NodeList"); got != host {
		c.t.Errorf("the second slice is on %s, and the first on %s", got, host)
	}
	if c.slurm.hasStarted(outsider) {
		c.t.Error("the outsider's job got on to the carrier")
	}
	c.wantRunning(first)
}

// The queue starts its jobs as soon as the partition opens, and so before any pass.
func hostsStayHeldWhilePartitionIsShut(c *campus) {
	const partition = "scontrol update PartitionName=h100 "
	c.run("sacctmgr -i add qos urgent")
	c.reserveNow("vision", "r", 2, eightGPUs).succeeds()
	c.reserveAt("speech", "later", 2, eightGPUs, time.Now().Add(time.Hour), time.Hour).succeeds()
	c.passes()
	own, end := c.runs(within("vision", "r")+"-t 30 "+wholeOf[eightGPUs]), c.booking("r").EndTime
	queue := c.slurm.submit(as("outsiders") + "-t 1-0 " + wholeOf[eightGPUs])
	for shut, open := range map[string]string{"State=DOWN": "State=UP", "AllowQos=urgent": "AllowQos=ALL"} {
		func() {
			c.run(partition + shut)
			defer c.run(partition + open)
			c.passes()
			c.shows("r", "delivery").is("UNENFORCED")
			c.t.Log(shut)
			c.wantHeldUntil("berth_vision_r", end)
			c.try("scontrol -o show reservations").says(`berth_vision_r (\S+ ){4}NodeCnt=2`, `berth_speech_later (\S+ ){4}NodeCnt=2`)
		}()
	}
	c.passes()
	c.wantRunning(own)
	c.slurm.Finish(own)
	c.wantDelivered("r")
	if c.slurm.hasStarted(queue) {
		c.t.Error("an outsider's job has started on a booked host")
	}
}

// Both end within the minute that the sync keeps free before the later booking.
func gapBeforeABookingIsDelivered(c *campus) {
	c.run("berth pools update " + eightGPUs + " --slices=true")
	start := time.Now().Add(100 * time.Second)
	c.reserveAt("speech", "later", 4, eightGPUs, start, time.Hour).succeeds()
	c.passes()
	for _, machineType := range []string{twoGPUs, eightGPUs} {
		const create = "berth compute reservations create %s --vm-count=1 --machine-type=%[1]s --delete-at-time=%s"
		c.run(fmt.Sprintf(create, machineType, rfc3339(start.Add(-45*time.Second))))
		c.passes()
		c.shows(machineType, "delivery").is("DELIVERED")
		c.runs(within("vision", machineType) + "-t 1 " + wholeOf[machineType])
	}
}

func sliceAheadGetsFreeCores(c *campus) {
	c.run("berth pools update " + eightGPUs + " --slices=true")
	for i := range 4 {
		c.runs(fmt.Sprintf("%s -p h100 -t 1-0 -c8 --gres=gpu:4 -w h%d", as("outsiders"), i+1))
	}
	c.pass()
	start := time.Now().Add(4 * time.Second).Truncate(time.Second)
	c.reserveAt("vision", "r", 1, twoGPUs, start, time.Hour).succeeds()
	c.pass()
	time.Sleep(time.Until(start))
	c.passes()
	c.wantDelivered("r")
}

func sliceBesideBriefWorkGetsFreeCores(c *campus) {
	c.run("berth pools update " + eightGPUs + " --slices=true && berth fleet drain h[2-4]")
	c.runs(as("outsiders") + "-p h100 -t 1 -c4 --gres=gpu:2 -w h1")
	c.pass()
	for _, project := range campusProjects {
		const create = "berth compute reservations create %s --project=%[1]s --vm-count=1 --machine-type=%s --delete-after-duration=50s"
		c.run(fmt.Sprintf(create, project, twoGPUs))
		c.pass()
	}
	c.pass()
	for _, project := range campusProjects {
		c.shows(project, "delivery").is("DELIVERED")
		c.runs(within(project, project) + "-t 1 " + wholeOf[twoGPUs])
	}
}

// A quarter of the host is free throughout, but on other cores before and after the neighbours change.
func sliceBetweenNeighboursGetsCores(c *campus) {
	c.run("berth pools update " + eightGPUs + " --slices=true && berth fleet drain h[2-4]")
	change := time.Now().Add(20 * time.Second).Truncate(time.Second)
	c.reserveNow("vision", "gone", 1, twoGPUs).succeeds()
	c.pass()
	c.reserveNow("biology", "stays", 2, twoGPUs).succeeds()
	c.run(fmt.Sprintf("berth compute reservations create leaves --vm-count=1 --machine-type=%s --delete-at-time=%s", twoGPUs, rfc3339(change)))
	c.pass()
	c.run("berth compute reservations delete gone --quiet")
	c.reserveAt("speech", "comes", 1, twoGPUs, change, time.Hour).succeeds()
	c.pass()
	c.reserveNow("vision", "r", 1, twoGPUs).succeeds()
	c.passes()
	c.wantDelivered("r")
	time.Sleep(time.Until(change))
	c.passes()
	c.wantDelivered("comes")
	c.runs(within("biology", "stays") + "-p h100 -c8 --gres=gpu:h100:4")
}

func sliceUnderAnExclusiveJobIsHeld(c *campus) {
	c.run("berth pools update " + eightGPUs + " --slices=true && berth fleet drain h[2-4]")
	c.reserveNow("vision", "r", 1, twoGPUs).succeeds()
	outsider := c.runs(as("outsiders") + "-w h1 " + wholeOf[eightGPUs])
	c.passes()
	c.shows("r", "delivery").is("OCCUPIED")
	c.pass().omits("delete|create")
	c.slurm.Finish(outsider)
	c.passes()
	c.wantDelivered("r")
}
