package conformance

import (
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/testing/rig"
)

func startSlurm(s *session, topology string) *rig.Slurm {
	nodes, _ := hostlist.Expand("node[001-072],login1")
	setup := rig.ControllerOnly(nodes, topology)
	setup.Conf += "SelectType=select/cons_tres\n"
	setup.Database, setup.Accounts = slurmDatabase(), accountTree("root/physics:daemon", "root/biology:bin", "root/chemistry:sys")
	cluster := rig.StartSlurm(s.t, setup)
	s.with(cluster.Env...)
	return cluster
}

// slurmHas wants Slurm's reservations, each as its name, nodes, users, accounts and state.
func (s *session) slurmHas(want ...string) {
	s.t.Helper()
	var got []string
	fields := regexp.MustCompile(`ReservationName=(\S+) .* Nodes=(\S+) .* Users=(\S+) .* Accounts=(\S+) .* State=(\S+)`)
	for _, m := range fields.FindAllStringSubmatch(s.run("scontrol -o show reservations").stdout, -1) {
		got = append(got, strings.ReplaceAll(strings.Join(m[1:], " "), "(null)", "-"))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		s.t.Fatalf("Slurm has %q, want %q", got, want)
	}
}

func TestSlurmWalkThrough(t *testing.T) {
	t.Parallel()
	s, _ := production(t)
	startSlurm(s, s.run("cat examples/topology.conf").stdout)
	s.run("sbatch -w 'node[001-004]' -t 1-0 -o /dev/null --wrap='sleep 600'")
	s.pollUntil("the job is given nodes", func() bool { return strings.Contains(s.run("sinfo -h -o %T").stdout, "alloc") })
	s.follow("operators/slurm.md").says(`create berth_team-a_train StartTime=now`, `ReservationName=berth_team-a_train`, `train DELIVERED`)
	s.slurmHas("berth_team-a_train node[019-036] - biology,physics ACTIVE")
}

func TestSlurmFollowsBerth(t *testing.T) {
	t.Parallel()
	// Slurm lives on the real clock, so the sandbox's starts there.
	s, server := production(t, "--sandbox", "--clock=now", "--fleet=../examples/fleet.csv")
	cluster := startSlurm(s.with("CLOUDSDK_COMPUTE_ZONE="+zone), s.run("berth topology export --format=slurm-tree").stdout)
	topology := s.with("TZ=America/Los_Angeles").run("scontrol show topology")
	topology.says(`SwitchName=rack2 Level=0 LinkSpeed=1 Nodes=node\[019-036\]`, `SwitchName=pod2 Level=1 LinkSpeed=1 Nodes=node\[037-072\]`)
	const (
		slurm   = "slurm --users team-a=daemon --users team-b=bin,sys"
		foreign = "visitors node072 root - ACTIVE"
		other   = "berth_team-z_elsewhere login1 root - ACTIVE"
	)
	cluster.Scontrol("create reservation ReservationName=visitors StartTime=now Duration=9-0 Nodes=node072 Users=root\n" +
		"create reservation ReservationName=berth_team-z_elsewhere StartTime=now Duration=9-0 Nodes=login1 Users=root")

	s.reserve("team-a", "r", 4, "--delete-after-duration=2d")
	s.run("berth sync "+slurm+" --dry-run").says(`create berth_team-a_r .* Nodes=node\[001-004\]`, "lead time of pool a4x-highgpu-4g is zero")
	s.slurmHas(other, foreign)
	s.sync(slurm)
	s.slurmHas("berth_team-a_r node[001-004] daemon - ACTIVE", other, foreign)
	end := strings.Trim(s.run("berth bookings list --format='value(endTime)'").stdout, "Z\n")
	s.run("TZ=UTC scontrol show reservation berth_team-a_r").says("EndTime=" + end)

	t.Log("a node that is set down is replaced, and returns")
	s.run(`scontrol update NodeName=node002 State=DOWN Reason='Xid 79; $(reboot)'`)
	s.sync(slurm).says("report node002 DEGRADED")
	s.run("berth clock advance 5m && berth fleet alerts").says(`node002 rack1 FAILED .* Slurm: DOWN, Xid 79; \$\(reboot\)( |$)`)
	s.sync(slurm)
	s.slurmHas("berth_team-a_r node[001,003-005] daemon - ACTIVE", other, foreign)
	s.run("scontrol update NodeName=node002 State=RESUME")
	s.sync(slurm).says("report node002 HEALTHY")

	t.Log("resizes and sharing")
	s.run("berth clock advance 5m && berth compute reservations update r --project=team-a --vm-count=5")
	s.reserve("team-a", "s", 2, "--share-setting=projects --share-with=team-b,team-c")
	s.sync(slurm).says("project team-c has no Slurm users")
	both := []string{"berth_team-a_r node[001-005] daemon - ACTIVE", "berth_team-a_s node[006-007] bin,daemon,sys - ACTIVE", other, foreign}
	s.slurmHas(both...)

	t.Log("what is deleted, traded or lost in Slurm comes back")
	s.run("scontrol delete ReservationName=berth_team-a_r")
	s.sync(slurm)
	s.slurmHas(both...)
	cluster.Scontrol("update ReservationName=berth_team-a_r Nodes=node001")
	cluster.Scontrol("update ReservationName=berth_team-a_s Nodes=node[002-005]")
	cluster.Scontrol("update ReservationName=berth_team-a_r Nodes=node[001,006-007] Users=root")
	s.sync(slurm)
	s.slurmHas(both...)
	s.run("scontrol delete ReservationName=berth_team-a_s")
	daemon := rig.Start(t, s.env, append([]string{"berth", "sync", "--interval=100ms"}, strings.Fields(slurm)...)...)
	daemon.Await(func() bool { return strings.Contains(daemon.Log(), "in step") })
	server.Stop(syscall.SIGKILL)
	daemon.Await(func() bool { return strings.Contains(daemon.Log(), "cannot reach a Berth server") })
	if s.try("berth sync "+slurm+" --once").err == nil {
		t.Error("a pass without Berth succeeded")
	}
	s.slurmHas(both...)
	cluster.Bounce()
	s.run("scontrol delete ReservationName=berth_team-a_r")
	server.Restart()
	daemon.Await(func() bool { return strings.Contains(daemon.Log(), `"create","object":"berth_team-a_r"`) })
	daemon.Stop(syscall.SIGTERM)
	s.slurmHas(both...)

	t.Log("jobs are use; hosts are held ahead of a start and for maintenance")
	s.run("berth sync slurm --users team-a=root --once && sbatch --reservation=berth_team-a_r -N2 -o /dev/null --wrap='sleep 600'")
	rig.Eventually(t, "the job is given nodes", func() bool { return strings.Contains(s.run("sinfo -h -o %T").stdout, "alloc") })
	s.run(`berth pools update ` + a4x + ` --lead-time=3d && berth maintenance schedule --hosts='node[070-071]' --start=+1d --end=+1d1h
		berth compute future-reservations create f --project=team-b --machine-type=` + a4x + ` --total-count=18 --deployment-type=DENSE \
			--reservation-mode=CALENDAR --planning-status=SUBMITTED --auto-delete-auto-created-reservations --start-time=+2d --duration=1d`)
	const maintenance = `create berth__m-\w+_\d+ StartTime=20.* Nodes=node\[070-071\] Users=root Flags=MAINT`
	s.sync("slurm --users team-a=root --users team-b=bin --hold-ahead=3d").says(maintenance, `create berth_team-b_f StartTime=20`)
	s.run("berth compute reservations describe r --project=team-a --format='value(specificReservation.inUseCount)'").is("2")

	t.Log("expiry frees the nodes even of a reservation that a job names")
	s.run("berth clock advance 2d && berth compute reservations delete s --project=team-a")
	s.sync(slurm)
	// Slurm calls it active until the second of its end is over.
	rig.Eventually(t, "it has ended", func() bool {
		return strings.Contains(s.run("scontrol -o show reservation berth_team-a_r").stdout, "State=INACTIVE")
	})
	s.run("scontrol -o show reservation berth_team-b_f").says(`NodeCnt=18 .* State=ACTIVE`)
	s.run("berth clock advance 1d")
	s.sync(slurm)
	s.run("scontrol -o show reservations | grep State=ACTIVE | cut -d' ' -f1 | sort").is("ReservationName=berth_team-z_elsewhere ReservationName=visitors")
	s.run("! scontrol show reservation berth_team-b_f && berth check")
}
