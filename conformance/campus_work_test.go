package conformance

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/berth/berth/internal/testing/rig"
	"github.com/berth/berth/internal/wire/berthv1"
)

func TestSlurmSiteStopsNoWorkThatItNeedNot(t *testing.T) {
	onCampus(t,
		story{"clearing for a host", func(c *campus) { clearingLosesTheLeast(c, eightGPUs) }},
		story{"clearing for a slice", func(c *campus) { clearingLosesTheLeast(c, oneGPU) }},
		story{"a restore", restoreStopsNoJob},
		story{"a restore loses a slice", lostSliceLeavesItsNeighbourWhole},
		story{"an extension with a silent sync", extensionWaitsForSlurm},
		story{"a deleted user", func(c *campus) {
			extensionOutlivesAMember(c, "users: [bin, news]", "add user news account=vision", "delete user news")
		}},
		story{"a deleted account", func(c *campus) {
			extensionOutlivesAMember(c, "accounts: [vision, interns]", "add account interns", "delete account interns")
		}},
	)
}

func TestSlurmSiteFollowsAccounts(t *testing.T) {
	onCampus(t,
		story{"a mistyped account", mistypedAccountShutsNobodyOut},
		story{"users with accounts", usersGoWithAccounts},
		story{"a parent account", childrenAreNotForeign},
		story{"what blocks one holder", blockedHolderIsToldWhy},
		story{"notices", holderIsMailed},
	)
}

func clearingLosesTheLeast(c *campus, machineType string) {
	c.run("berth pools update " + eightGPUs + " --clear-after=0s --slices=true")
	// The small job ends last, and has the host that would be chosen last.
	small := c.runs(as("outsiders") + "-t 2-0 -p h100 -c16 --gres=gpu:1 -w h4")
	wide := c.runs(as("outsiders") + "-t 1-0 -N3 --no-requeue " + wholeOf[eightGPUs])
	c.pass()
	c.reserveNow("vision", "r", 1, machineType).succeeds()
	c.passes()
	c.pollUntil("a job has been stopped", func() bool {
		c.pass()
		return c.job(small, "State") == "PENDING" || c.job(wide, "State") != "RUNNING"
	})
	c.wantRunning(wide)
	c.passes()
	c.wantDelivered("r")
}

func lostSliceLeavesItsNeighbourWhole(c *campus) {
	c.run("berth pools update " + eightGPUs + " --slices=true")
	c.reserveNow("vision", "kept", 1, twoGPUs).succeeds()
	c.passes()
	c.run("berth backup backup")
	c.reserveNow("speech", "lost", 1, twoGPUs).succeeds()
	c.run("berth bookings extend lost --project=speech --by=1h --wait=0")
	c.passes()
	host := c.namedHosts(c.booking("kept"))[0]
	c.wantHosts("lost", host)

	c.restore("backup")
	c.passes()
	c.closures().says(`UNKNOWN \S+ \S*speech.lost`)
	c.wantHosts("kept", host)
	c.shows("kept", "delivery,short").is("DELIVERED")
	c.runs(within("vision", "kept") + wholeOf[twoGPUs])
	c.runs(within("speech", "lost") + wholeOf[twoGPUs])

	c.t.Log("what is left of the host is not for sale, and nor is the time after")
	c.reserveNow("biology", "b", 1, twoGPUs).succeeds()
	if hosts := c.namedHosts(c.booking("b")); hosts[0] == host {
		c.t.Errorf("another project has a slice of %s", host)
	}
	c.try("berth bookings extend kept --project=vision --by=30m --wait=0").fails("does not know|closed")
	c.run("berth fleet closures drop speech/lost --zone=" + zone + " --quiet")
	c.passes()
}

func restoreStopsNoJob(c *campus) {
	c.reserveNow("vision", "old", 1, eightGPUs).succeeds()
	c.passes()
	c.run("berth backup backup && berth bookings extend old --by=1d --wait=0")
	c.reserveNow("speech", "new", 2, eightGPUs).succeeds()
	c.passes()
	jobs := []string{c.wantDelivered("old"), c.wantDelivered("new")}
	extended, end := c.booking("old").EndTime, c.booking("new").EndTime

	c.restore("backup")
	c.passes()
	c.wantHeldUntil("berth_speech_new", end)
	c.wantHeldUntil("berth_vision_old", extended)
	c.wantRunning(jobs...)
	c.closures().says(`UNKNOWN \S+ \S*speech.new`)
	c.run("berth fleet alerts").says(`speech.new`)
	c.slurm.Finish(jobs[1])
	c.pass()
	c.reserveNow("biology", "b", 3, eightGPUs).fails("closed", "1 of the 3")

	c.t.Log("an operator drops it")
	c.run("berth fleet closures drop speech/new --zone=" + zone + " --quiet")
	c.passes()
	c.reserveNow("biology", "b", 3, eightGPUs).succeeds()
	c.passes()
	c.wantDelivered("b")

	c.t.Log("the extension that was lost can be made again")
	c.run("berth bookings extend old --by=2d --wait=0")
	c.passes()
	c.wantHeldUntil("berth_vision_old", c.booking("old").EndTime)
	c.closures().omits("UNKNOWN")
	c.wantRunning(jobs[0])
}

func extensionWaitsForSlurm(c *campus) {
	c.reserveNow("vision", "r", 1, eightGPUs).succeeds()
	c.passes()
	job, end := c.wantDelivered("r"), c.booking("r").EndTime
	c.shows("r", "heldUntil").is(end)
	// It gives the time at which the job will really be stopped.
	unconfirmed := c.run("berth bookings extend r --by=1h --wait=1s")
	unconfirmed.says("does not have that yet", "WARNING: .*"+end)
	unconfirmed.omits("Extended")
	c.shows("r", "heldUntil").is(end)
	c.wantHeldUntil("berth_vision_r", end)

	stop := c.keepSyncing()
	c.run("berth bookings extend r --by=1h").says("Extended")
	stop()
	end = c.booking("r").EndTime
	c.wantHeldUntil("berth_vision_r", end)
	c.shows("r", "heldUntil").is(end)
	c.wantRunning(job)
}

func extensionOutlivesAMember(c *campus, members, add, remove string) {
	c.run("sacctmgr -i " + add)
	c.write("map.yaml", "vision: {"+members+"}\n")
	c.reserveNow("vision", "r", 2, eightGPUs).succeeds()
	c.passes()
	c.run("scontrol show reservation berth_vision_r").says("news|interns")
	job := c.runs(within("vision", "r") + wholeOf[eightGPUs])
	c.run("sacctmgr -i " + remove + " && berth bookings extend r --by=1d --wait=0")
	c.passes()
	c.wantHeldUntil("berth_vision_r", c.booking("r").EndTime)
	c.shows("r", "delivery").is("DELIVERED")
	c.runs(within("vision", "r") + wholeOf[eightGPUs])
	c.wantRunning(job)
}

func mistypedAccountShutsNobodyOut(c *campus) {
	c.write("map.yaml", "vision: {accounts: [visoin, vision]}\n")
	c.reserveNow("vision", "r", 1, eightGPUs).succeeds()
	c.pass().says("visoin")
	c.pass()
	c.wantDelivered("r")
}

func usersGoWithAccounts(c *campus) {
	// Slurm wants an association for each pair, and games has none with vision.
	c.write("map.yaml", "vision: {users: [bin, games], accounts: [vision, speech]}\nspeech: {accounts: [speech]}\nbiology: {users: [man]}\n")
	c.reserveNow("vision", "r", 1, eightGPUs).succeeds()
	c.reserveNow("speech", "s", 1, eightGPUs).succeeds()
	c.book("biology", "shared", 2, "--share-setting=projects --share-with=speech")
	c.passes()
	c.slurm.Finish(c.wantDelivered("r"))
	c.runs(as("speech") + "--reservation=berth_vision_r " + wholeOf[eightGPUs])
	c.wantDelivered("s")

	c.t.Log("a project that is mapped by user shares with one that is mapped by account")
	c.shows("shared", "delivery").is("DELIVERED")
	c.runs(within("biology", "shared") + wholeOf[eightGPUs])
	c.runs(as("speech") + "--reservation=berth_biology_shared " + wholeOf[eightGPUs])
}

func childrenAreNotForeign(c *campus) {
	c.run("berth projects create science && berth pools update " + eightGPUs + " --clear-after=0s")
	c.write("map.yaml", "science: {accounts: [science]}\n")
	c.reserveNow("science", "r", 4, eightGPUs).succeeds()
	outside := c.runs(as("speech") + wholeOf[eightGPUs])
	c.passes()
	inside := c.runs(as("vision") + "--reservation=berth_science_r -N3 " + wholeOf[eightGPUs])
	c.passes()
	c.shows("r", "delivery").is("DELIVERED")
	c.wantRunning(outside, inside)
}

// member returns a shell for a member of a project, who is no operator.
func (c *campus) member(project string) *session {
	c.t.Helper()
	member := "user:" + project + "@example.com"
	c.run("berth projects add-iam-policy-binding " + project + " --role=roles/compute.admin --member=" + member)
	token := squeeze(c.run("berth tokens create " + member).stdout)
	return (&session{t: c.t, dir: c.dir}).with(c.env...).with("BERTH_TOKEN="+token, "CLOUDSDK_CORE_PROJECT="+project)
}

const (
	shownDelivery = "berth bookings list --format='value(delivery,deliveryCause)'"
	othersNames   = "daemon|outsiders|speech|biology|course"
)

func blockedHolderIsToldWhy(c *campus) {
	holder := c.member("vision")
	c.reserveNow("vision", "r", 1, eightGPUs).succeeds()
	c.reserveNow("biology", "b", 1, eightGPUs).succeeds()
	c.passes()
	const limit, partition = "sacctmgr -i modify account %s set GrpTRES=gres/%s=%d", "scontrol update PartitionName=h100 "
	for _, block := range []struct{ do, undo, cause string }{
		{fmt.Sprintf(limit, "vision", "gpu", 0), fmt.Sprintf(limit, "vision", "gpu", -1), "(?i)limit|GrpTRES"},
		{fmt.Sprintf(limit, "science", "gpu:h100", 4), fmt.Sprintf(limit, "science", "gpu:h100", -1), "(?i)limit|GrpTRES"},
		{partition + "AllowAccounts=biology,outsiders", partition + "AllowAccounts=ALL", "(?i)partition"},
	} {
		c.t.Log(block.do)
		func() {
			c.run(block.do)
			defer c.run(block.undo)
			c.passes()
			shown := holder.run(shownDelivery)
			shown.says("^(UNENFORCED|OCCUPIED) ", block.cause)
			shown.omits(othersNames)
			c.shows("b", "delivery").is("DELIVERED")
		}()
	}
	c.passes()
	c.wantDelivered("r")
}

const lead = "lead@example.com"

// mailed returns the kinds of notice that wait to go to the lead.
func (c *campus) mailed() result {
	c.t.Helper()
	return c.run("berth notices deliveries --format='value(kind)' --filter=address=" + lead)
}

func holderIsMailed(c *campus) {
	holder := c.member("vision")
	c.run("berth projects contacts set vision " + lead)
	holder.run("berth compute reservations create r --vm-count=4 --delete-after-duration=4h --machine-type=" + eightGPUs)
	c.mailed().omits("starting|ending")

	c.t.Log("an outsider's job gets in before the first pass")
	outsider := c.runs(as("outsiders") + wholeOf[eightGPUs])
	c.passes()
	shown := holder.run(shownDelivery)
	shown.says(`^OCCUPIED \S+`)
	shown.omits(othersNames)
	c.mailed().says("undelivered")
	c.slurm.Finish(outsider)
	c.passes()
	c.mailed().says("recovered|starting")
	c.mailed().omits("ending|changed")
	c.wantDelivered("r")

	c.t.Log("the site takes a host of a later booking")
	start := time.Now().Add(5 * 24 * time.Hour)
	c.reserveAt("vision", "later", 4, eightGPUs, start, 4*time.Hour).succeeds()
	c.run(siteReserves + "ReservationName=course Duration=1-0 Nodes=h1 StartTime=" + slurmTime(start))
	c.passes()
	shown = holder.run("berth bookings list --at-risk --format='value(name,risk)'")
	shown.says(`^later \S+`)
	shown.omits(othersNames)
	c.mailed().says("risk")

	c.t.Log("an operator plans maintenance, and changes the booking")
	c.run("berth maintenance schedule --hosts=h2 --start=+2h --end=+2h10m")
	c.mailed().says("maintenance")
	c.run("berth bookings extend r --by=1h --wait=0")
	c.mailed().says("changed")
}

// Nothing but the allocation tells how many GPUs these jobs have, and accounting does not track them here.
func TestSlurmCountsTheGPUsThatAJobHas(t *testing.T) {
	t.Parallel()
	jobs := []struct {
		options string
		gpus    float64
	}{
		{"--ntasks-per-gpu=2 -n4", 2},
		{"--gpus-per-socket=1 --sockets-per-node=2 -n2", 2},
		{"--exclusive --gres=gpu:1", 8},
		{"--gres=shard:4", 1},
	}
	setup := rig.SlurmSetup{
		Conf:     "SelectTypeParameters=CR_Core\nGresTypes=gpu,shard\n",
		Files:    map[string]string{"gres.conf": "Name=gpu File=$DIR/gpu[0-7]\nName=shard Count=32\n"},
		Accounts: accountTree("root/team-a:bin"), Workers: []string{"n1", "n2", "n3", "n4"},
	}
	for _, host := range setup.Workers {
		setup.Conf += slurmNode(t, host, "Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 Gres=gpu:8,shard:32")
	}
	setup.Conf += "PartitionName=all Nodes=ALL Default=YES\n"
	cluster := startWorkers(t, setup)
	cluster.projects = []string{"team-a"}
	s := newSite(t, cluster, setup.Workers)
	s.run("berth compute reservations create r --vm-count=4 --machine-type=" + eightGPUs)
	s.pass()
	var ids []string
	for i, job := range jobs {
		ids = append(ids, cluster.submit(slurmHolder+" --reservation=berth_team-a_r -N1 "+job.options+onHost(setup.Workers[i])))
	}
	for _, id := range ids {
		s.started(id)
	}
	s.pass()
	var usage []berthv1.Usage
	s.pollUntil("each host has been used", func() bool {
		const used = "berth usage --from=-1d --by=host --sort-by=host --filter='usedHostHours>0' --format=json"
		s.must(json.Unmarshal([]byte(s.run(used).stdout), &usage))
		return len(usage) >= len(jobs)-1
	})
	for i, job := range jobs {
		var got float64
		for _, row := range usage {
			if row.Host == setup.Workers[i] {
				got = math.Round(row.UsedGPUHours / row.UsedHostHours)
			}
		}
		if got != job.gpus {
			t.Errorf("a job with %s counts as %v GPUs, want %v", job.options, got, job.gpus)
		}
	}
}
