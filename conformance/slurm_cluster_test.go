package conformance

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/internal/testing/rig"
)

// busySlurm is a slurmctld with a slurmd for each host. It needs root, to run jobs as other users.
// Each project is the account of the same name.
type busySlurm struct {
	*session
	controller *rig.Process
	projects   []string
	hosts      int
}

const (
	slurmOutsider = "--uid=daemon --gid=daemon --account=outsiders"
	slurmHolder   = "--uid=bin --gid=bin"
)

const busySlurmConf = `ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=%[2]s
SlurmUser=root
AuthInfo=socket=%[1]s/munge.sock
StateSaveLocation=%[1]s/state
SlurmctldPidFile=%[1]s/slurmctld.pid
SlurmdPidFile=%[1]s/%%n.pid
SlurmdSpoolDir=%[1]s/%%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
RebootProgram=/bin/true
KillWait=1
SchedulerParameters=sched_interval=1,bf_interval=1,batch_sched_delay=0,sched_min_interval=0
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
GresTypes=gpu
`

func startBusySlurm(t testing.TB, hosts, projects []string) workCluster {
	t.Helper()
	return startSlurmNodes(t, hosts, projects)
}

func startSlurmNodes(t testing.TB, hosts, projects []string) *busySlurm {
	t.Helper()
	dir := rig.Folder(t)
	s := &session{t: t, dir: dir, env: []string{"PATH=" + os.Getenv("PATH"), "SLURM_CONF=" + dir + "/slurm.conf", "TZ=UTC"}}
	conf := fmt.Sprintf(busySlurmConf, dir, rig.Port(t))
	for _, host := range hosts {
		conf += fmt.Sprintf("NodeName=%s NodeHostname=localhost NodeAddr=127.0.0.1 Port=%s CPUs=8 Gres=gpu:8\n", host, rig.Port(t))
	}
	// A newer Slurm wants cgroups unless it is told not to, which an older one cannot be. It also takes no borrower without preemption.
	if version := strings.Fields(s.run("slurmd -V").stdout); version[len(version)-1] >= "24.05" {
		s.write("cgroup.conf", "CgroupPlugin=disabled\n")
		conf += "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\n"
	}
	s.write("slurm.conf", conf+"PartitionName=all Nodes=ALL Default=YES State=UP\n")
	s.write("gres.conf", "Name=gpu File="+dir+"/gpu[0-7]\n")
	s.write("munge.key", rand.Text()+rand.Text())
	s.run("touch gpu{0..7} && chmod 755 . && chmod 644 *.conf && mkdir -m 777 out")

	munge := dir + "/munge"
	munged := rig.Start(t, s.env, "munged", "--foreground", "--force",
		"--key-file="+munge+".key", "--socket="+munge+".sock", "--pid-file="+munge+".pid", "--seed-file="+munge+".seed")
	munged.Await(func() bool {
		_, err := os.Stat(munge + ".sock")
		return err == nil
	})
	c := &busySlurm{session: s, controller: rig.Start(t, s.env, "slurmctld", "-D"), projects: projects, hosts: len(hosts)}
	c.controller.Await(func() bool { return strings.Contains(c.controller.Log(), "Running as primary controller") })
	for _, host := range hosts {
		rig.Start(t, s.env, "slurmd", "-D", "-N", host)
	}
	c.awaitNodes()
	// A job is no child of its slurmd, and would outlive it.
	t.Cleanup(func() {
		s.run("scancel --partition=all")
		c.pollUntil("every job has gone", func() bool { return s.run("squeue -h").stdout == "" })
	})
	return c
}

// pollUntil is rig.Eventually, at a pace that suits a check that starts programs.
func (s *session) pollUntil(what string, done func() bool) {
	s.t.Helper()
	rig.Eventually(s.t, what, func() bool {
		if done() {
			return true
		}
		time.Sleep(150 * time.Millisecond)
		return false
	})
}

func (c *busySlurm) awaitNodes() {
	c.t.Helper()
	c.pollUntil("every node has registered", func() bool {
		states := c.try("sinfo -h -N -o %T").stdout
		return strings.Count(states, "\n") == c.hosts && !strings.Contains(states, "unk") && !strings.Contains(states, "*")
	})
}

func (c *busySlurm) SyncArgs() []string {
	args := []string{"slurm"}
	for _, project := range c.projects {
		args = append(args, "--accounts="+project+"="+project)
	}
	return args
}

func (c *busySlurm) SyncEnv() []string { return []string{"SLURM_CONF=" + c.dir + "/slurm.conf"} }

// sbatch returns the command for a job that outlasts any test. Its output goes to out/ID.
func (c *busySlurm) sbatch(options string) string {
	return fmt.Sprintf("sbatch --parsable -D %s/out -o %%j --open-mode=append --wrap='exec sleep 3000' %s", c.dir, options)
}

func (c *busySlurm) submit(options string) (id string) {
	c.t.Helper()
	return squeeze(c.run(c.sbatch(options)).stdout)
}

func (c *busySlurm) Intrude(host string) string {
	c.t.Helper()
	return c.submit(slurmOutsider + " --job-name=intruder --nice=100000 --exclusive --gres=gpu:8 -w " + host)
}

func (c *busySlurm) Finish(id string) {
	c.t.Helper()
	c.run("scancel --quiet " + id)
	c.pollUntil("job "+id+" has gone", func() bool { return !slices.Contains(strings.Fields(c.run("squeue -h -o %i").stdout), id) })
}

func (c *busySlurm) Running() map[string]string {
	c.t.Helper()
	running := map[string]string{}
	for line := range strings.Lines(c.run("squeue -h -t RUNNING -n intruder -o '%i %N'").stdout) {
		id, host, _ := strings.Cut(squeeze(line), " ")
		running[id] = host
	}
	return running
}

func (c *busySlurm) Usable(project, reservation string, hosts []string) (started []string) {
	c.t.Helper()
	name, submitted := "probe-"+rand.Text(), 0
	for _, host := range hosts {
		const probe = "%s -J %s -A %s --reservation=berth_%[3]s_%s -t 1 --exclusive --gres=gpu:8 -w %s"
		options := fmt.Sprintf(probe, slurmHolder, name, project, reservation, host)
		// Slurm refuses at once a job that names a reservation or a node that it may not use.
		if c.try(c.sbatch(options)).err == nil {
			submitted++
		}
	}
	// Both of Slurm's schedulers run each second.
	deadline := time.Now().Add(4 * time.Second)
	c.pollUntil("the jobs have had their chance", func() bool {
		late := time.Now().After(deadline)
		started = strings.Fields(c.run("squeue -h -t RUNNING -o %N -n " + name).stdout)
		return len(started) == submitted || late
	})
	c.run("scancel -n " + name)
	c.pollUntil("the jobs have gone", func() bool { return c.run("squeue -h -n "+name).stdout == "" })
	slices.Sort(started)
	return started
}

// Break drains the node, as a health check does.
func (c *busySlurm) Break(host string) {
	c.t.Helper()
	c.run("scontrol update State=DRAIN Reason='Xid 79' NodeName=" + host)
}

func (c *busySlurm) Mend(host string) {
	c.t.Helper()
	if strings.Contains(c.run("scontrol show node "+host).stdout, "Reason=Xid 79") {
		c.run("scontrol update State=UNDRAIN NodeName=" + host)
	}
}

func (c *busySlurm) Restart() {
	c.t.Helper()
	starts := func() int { return strings.Count(c.controller.Log(), "Running as primary controller") }
	before := starts()
	c.controller.Stop(syscall.SIGTERM)
	c.controller.Restart()
	c.controller.Await(func() bool { return starts() > before })
	c.awaitNodes()
}
