package conformance

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/berth/berth/internal/testing/rig"
)

// connected is a campus that was set up by the README alone, and so has the usual address and MUNGE's usual socket.
type connected struct {
	// session is the operator's shell, which has no setting but Slurm's own.
	*session
	slurm        *busySlurm
	server, sync *rig.Process
}

// login is a user's shell on a login node, with a script that notes its job's start.
func (c *connected) login(user string) *session {
	s := &session{t: c.t, dir: rig.Folder(c.t)}
	s.with("PATH="+os.Getenv("PATH"), "HOME="+s.dir, "TZ=America/Los_Angeles", "SLURM_CONF="+c.slurm.dir+"/slurm.conf")
	s.write("job.sh", "#!/bin/sh\necho started as $(id -un) with $SLURM_GPUS_ON_NODE GPUs >\"${1:-started}\"\nexec sleep 600\n")
	s.run("chown -R " + user + " .")
	s.user = user
	return s
}

func (s *session) awaitStart(note, want string) {
	s.t.Helper()
	rig.Eventually(s.t, "the start of a job", func() bool { return strings.HasSuffix(s.try("cat "+note).stdout, "\n") })
	s.run("cat " + note).says(want)
}

func (s *session) eventually(command, pattern string) {
	s.t.Helper()
	rig.Eventually(s.t, command+" saying "+pattern, func() bool {
		r := s.try(command)
		time.Sleep(200 * time.Millisecond)
		return regexp.MustCompile(pattern).MatchString(squeeze(r.stdout + " " + r.stderr))
	})
}

func TestSlurmFromTheREADMEToARunningJob(t *testing.T) {
	t.Parallel()
	cluster := startCampusSlurm(t, 5)
	cluster.run("scontrol update PartitionName=h100 Nodes=h[1-4]")
	if cluster.try(asDaemon+"true").err != nil {
		t.Skip("only the real root can act as other users")
	}
	cluster.run("mkdir -p /run/munge && ln -s $PWD/munge.sock /run/munge/munge.socket.2")
	c := &connected{session: &session{t: t, dir: t.TempDir()}, slurm: cluster}
	c.with(cluster.env...).with("HOME=" + c.dir)
	busy := cluster.submit(as("outsiders") + "-p h100 -w h1 --exclusive --gres=gpu:8")
	rig.Eventually(t, "others' work", func() bool { return cluster.hasStarted(busy) })

	blocks := c.examples("../README.md", "## On your cluster")
	operators := strings.Split(strings.TrimSpace(blocks[0]), "\n")
	if len(operators) != 3 || strings.Count(blocks[1], "\n") != 2 {
		t.Fatalf("the README has other than three commands for the operator and two for a researcher: %q", blocks[:2])
	}
	keepRunning := func(command string) *rig.Process {
		return rig.Start(t, c.env, "bash", "-c", "cd "+c.dir+" && exec "+command)
	}
	c.server = keepRunning(operators[0])
	c.run(operators[1]).says(
		`Zone test gains`, `nodes h\[1-4\], in pool h100-8g`, `nodes a3, in pool a100-biology-4g`, `a100-biology-4g: only biology can book`,
		`5 projects: biology, outsiders, science, speech, vision`, `h100-8g: every project can book 50% .* at most 14d and up to 60d ahead`,
		`systemctl enable --now berth-sync-slurm`,
	)
	c.sync = keepRunning(operators[2])
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.try(campusState).stdout)
		}
	})

	researcher := c.login("bin")
	booked := researcher.run("set -e\n" + blocks[1])
	booked.says(`Booked try: .*h100 GPUs in project vision, from .* P[SD]T until`, `sbatch --reservation=berth_vision_try --partition=h100 --account=vision`)
	booked.omits("googleapis|host")
	researcher.awaitStart("started", "^started as bin with [28] GPUs")
	researcher.eventually("berth status", `try vision .*h100 GPUs READY`)
	c.run("squeue -h -R berth_vision_try -o %N").omits("h1")

	// The rest needs quicker passes.
	c.sync.Stop(syscall.SIGTERM)
	c.with("BERTH_TOKEN=" + squeeze(c.run("cat berth-data/operator.token").stdout))
	c.sync = keepRunning("berth sync slurm --interval=500ms")
	c.aJobWaitsForNextWeeksBooking()
	c.theConsolesLineRunsAJob()
	c.membersAreFollowed(researcher)
	c.nodesAreFollowed()
	c.run("berth audit --format=json --filter=method:census").says("slurm-sync@test.berth")
	c.run("berth check")
}

func (c *connected) aJobWaitsForNextWeeksBooking() {
	s := c.login("games")
	s.run("berth book later --nodes=1 --type=h100 --for=1h --at=+8d")
	s.run("berth run later -- --comment='my own' job.sh later").says("held until Slurm has the reservation", "later starts at")
	const waiting = "squeue -h -u games -o '%r %v %k'"
	c.server.Stop(syscall.SIGKILL)
	c.server.Restart()
	s.eventually("berth status", "later speech 1 node with 8 h100 GPUs BOOKED")
	s.run(waiting).says("^JobHeldUser")

	c.run("berth pools update h100-8g --zone=test --lead-time=9d")
	s.eventually(waiting, "^Reservation berth_speech_later my own$")
	c.run("berth compute future-reservations update later --project=speech --zone=test --start-time=now --duration=1h")
	s.awaitStart("later", "^started as games with 8 GPUs")

	s.run("berth extend later --by=1:00:00").says(`Extended later to .* P[SD]T`)
	s.run("squeue -h -u games -o %l").says(`^(1:59|2:00):00$`)
	s.try("berth book --nodes=1 --type=h100 --for=1h").fails("There is no room for 1 node with 8 h100 GPUs", `berth book --nodes=1 --type=h100 --for=1h --at=\S+`)
	s.run("berth end later").says("Ended later")
	s.try("berth book later --gpus=4 --type=a100 --for=1h").fails("have yet to stop")
	s.run("berth status").says("You have no bookings")
}

func (c *connected) theConsolesLineRunsAJob() {
	s := c.login("games")
	link := regexp.MustCompile(`(http://[^/]+)(/\S+)`).FindStringSubmatch(s.run("berth login").stdout)
	s.url = link[1]
	b := s.browser().open(link[2]).press("Open the console").press("Book GPUs").fill("Kind", "test/a100", "GPUs", "4", "For", "1h", "Name", "clicked")
	b.awaits("Fits .*4 a100 GPUs for 1h, starting now").press("Book")
	s.eventually("berth status", "clicked .* READY")
	s.run(b.follow(chromedp.Reload()).eval(`document.querySelector("pre.copy").textContent`) + " copied")
	s.awaitStart("copied", "^started as games with 4 GPUs")
	// The form asks again if the sync first reports the job between its two steps.
	s.eventually("berth end clicked --dry-run", "Hits job")
	b.press("End now").press("End now")
	s.eventually("squeue -h -u games | wc -l", "^0$")
}

func (c *connected) membersAreFollowed(leaver *session) {
	newcomer := c.login("news")
	newcomer.try("berth book --gpus=4 --type=a100 --for=1h").fails("you are in no project")
	c.run("sacctmgr -i add account robots && sacctmgr -i add user news account=robots MaxWall=30")
	newcomer.eventually("berth book --gpus=4 --type=a100 --for=1h --dry-run", "in project robots.* at most 30m there")
	newcomer.run("berth book --gpus=4 --type=a100 --for=1h && berth run news-1 -- job.sh")
	newcomer.awaitStart("started", "^started as news with 4 GPUs")

	// An account's booking is not for those in the accounts below it.
	head := c.login("lp")
	head.run("script -qec 'berth book above --gpus=3 --type=a100-3g --for=1h' /dev/null").says("It is ready")
	head.run("berth status").says("READY")
	leaver.try("sbatch --reservation=berth_science_above -p a100 -t 5 job.sh").fails("(?i)access denied")
	head.run("berth run above -- job.sh")
	head.awaitStart("started", "^started as lp with 3 GPUs")

	c.run("scancel -u bin")
	c.eventually("sacctmgr -i remove user bin account=vision", "Deleting")
	leaver.eventually("berth book --gpus=1 --type=h100 --for=1h --project=vision --zone=test --dry-run", "you may not do that in project vision")
	leaver.try("berth run try -- job.sh").fails("no booking named")
	leaver.try("sbatch --reservation=berth_vision_try -p h100 -A vision job.sh").fails("(?i)invalid account|access denied")
	colleague := c.login("sys")
	colleague.run("berth run try -- --gres=gpu:1 job.sh")
	colleague.awaitStart("started", "^started as sys with 1 GPUs")
}

func (c *connected) nodesAreFollowed() {
	const hosts = "berth fleet list --zone=test --format='value(name)'"
	c.run("berth topology export --format=csv --zone=test | grep -v '^a3,' >kept.csv && berth fleet import kept.csv --remove -q")
	c.run("berth pools update h100-8g --zone=test --bookable=75")
	c.run("berth connect slurm").says("Zone test has all that the cluster has already")
	c.run(hosts).omits("a3|h5")
	c.run("berth pools list --filter=machineType=h100-8g --format='value(settings.bookablePercent)'").is("75")

	c.run("scontrol update PartitionName=h100 Nodes=h[1-5]")
	c.eventually(hosts, "h5")
}

func connectedToKubernetes(t *testing.T, k *busyKubernetes) {
	data := t.TempDir()
	server := rig.StartBerth(t, "--data="+data).Ready()
	s := &session{t: t, dir: t.TempDir()}
	s.with("PATH="+os.Getenv("PATH"), "HOME="+s.dir, "KUBECONFIG="+k.dir+"/admin", "BERTH_URL="+server.URL, "BERTH_TOKEN="+rig.OperatorToken)
	k.addNodes("joined1", "joined2", "joined3", "joined4")
	k.addNamespaces("lab", "gpu-operator")
	t.Cleanup(func() {
		for _, p := range k.live() {
			k.Finish(p.id())
		}
		k.call(http.MethodDelete, "/api/v1/nodes", "", nil)
	})
	k.kubectl("apply -f ../deploy/admission-policy.yaml")
	k.kubectl("label nodes --all nvidia.com/gpu.product=NVIDIA-H100-80GB-HBM3")
	k.kubectl("create rolebinding members -n lab --clusterrole=edit --user=oidc:dev@example.com")
	k.kubectl("create rolebinding readers -n lab --clusterrole=view --user=reader@example.com")
	busy := k.Intrude("joined1")

	s.run("berth connect kubernetes --dry-run").says(`joined\[1-4\], in pool h100-80gb-hbm3-8g`)
	s.run("berth pools list --format=json").is("[]")
	connecting := s.run("berth connect kubernetes")
	connecting.says("projects: .*lab", "as whole nodes or single GPUs", "now has that token")
	connecting.omits("gpu-operator|kube-system")

	// This is how the Deployment runs it: with its own account, the token in its Secret, and no zone.
	token := k.kubectl("get secret berth-sync -n berth -o jsonpath='{.data.token}' | base64 -d").stdout
	rig.Start(t, []string{"PATH=" + os.Getenv("PATH"), "BERTH_URL=" + server.URL, "BERTH_TOKEN=" + token, "KUBECONFIG=" + k.dir + "/sync"},
		"berth", "sync", "kubernetes", "--interval=300ms")
	signIn := func(user string) *session {
		own := &session{t: t, dir: s.dir, env: slices.Clone(s.env)}
		return own.with("BERTH_TOKEN=" + squeeze(s.run("berth tokens create user:"+user+" --format='value(token)'").stdout))
	}
	signIn("reader@example.com").try("berth book --gpus=2 --for=4h").fails("you are in no project")
	dev := signIn("dev@example.com")
	for name, size := range map[string]string{"part": "--gpus=2", "whole": "--nodes=1"} {
		dev.write("job.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {name: "+name+"}\nspec: {containers: [{name: main, image: work}]}\n")
		dev.run("berth book "+name+" --for=4h "+size+" && berth run "+name+" -- job.yaml").says("Booked "+name, "pod/"+name+" created")
		host := k.bound("lab/" + name)
		s.run("berth bookings list --filter=name=" + name + " --format='value(plan[].hosts)'").says(host)
		if host == k.HostOf(busy) {
			t.Errorf("%s is on the node that others' work has", name)
		}
	}
	k.kubectl(`get pods part whole -n lab -o jsonpath='{..limits.nvidia\.com/gpu}'`).is("2 8")

	k.kubectl("delete validatingadmissionpolicy berth")
	s.eventually("KUBECONFIG="+k.dir+"/sync berth sync kubernetes --once --dry-run", "can take a neighbour's GPUs.*any pod that tolerates")
	k.kubectl("apply -f ../deploy/admission-policy.yaml")

	k.addNodes("joined5")
	s.eventually("berth fleet list", "joined5")
	k.kubectl("delete rolebinding members -n lab")
	dev.eventually("berth book --gpus=1 --for=1h --dry-run", "you are in no project")
	s.run("berth check")
}
