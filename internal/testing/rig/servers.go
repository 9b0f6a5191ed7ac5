//go:build unix

package rig

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/testing/testdb"
	"github.com/berth/berth/internal/wire/client"
)

// OperatorToken is that of every Berth server started here.
const OperatorToken = "the-operator-token"

// Berth is the real binary, from PATH, at an address that outlasts a restart.
type Berth struct {
	*Process
	URL string
}

// StartBerth starts 'berth serve' with the arguments. It does not wait for it.
func StartBerth(t T, args ...string) *Berth {
	address := "127.0.0.1:" + Port(t)
	return &Berth{Start(t, []string{"BERTH_OPERATOR_TOKEN=" + OperatorToken}, append([]string{"berth", "serve", "--listen=" + address}, args...)...), "http://" + address}
}

// Client returns the operator's.
func (b *Berth) Client() *client.Client { return &client.Client{URL: b.URL, Token: OperatorToken} }

// Ready waits until it answers.
func (b *Berth) Ready() *Berth {
	b.t.Helper()
	b.Await(func() bool { return b.Client().Do(context.Background(), http.MethodGet, "/healthz", nil, nil) == nil })
	return b
}

// Postgres is a PostgreSQL server.
type Postgres struct {
	*Process
	URL, Port string
	// Data is its folder.
	Data string
}

// StartPostgres returns once it answers.
func StartPostgres(t T) *Postgres {
	t.Helper()
	dir, port := Folder(t), Port(t)
	runToEnd(t, notAsRoot("initdb", "--no-sync", "--data-checksums", "-U", "berth", "-A", "trust", "-E", "UTF8", dir))
	return startPostgresIn(t, dir, port)
}

// StartStandby starts a server that streams from p, and returns once it answers.
func (p *Postgres) StartStandby() *Postgres {
	p.t.Helper()
	dir := Folder(p.t)
	runToEnd(p.t, notAsRoot("pg_basebackup", "--no-sync", "--checkpoint=fast", "--write-recovery-conf", "-d", p.URL, "-D", dir))
	return startPostgresIn(p.t, dir, Port(p.t))
}

func startPostgresIn(t T, dir, port string) *Postgres {
	t.Helper()
	process := Start(t, os.Environ(), notAsRoot("postgres", "-D", dir, "-k", dir, "-h", "127.0.0.1", "-p", port)...)
	p := &Postgres{Process: process, URL: postgresURL(port), Port: port, Data: dir}
	t.Cleanup(func() { p.Stop(syscall.SIGQUIT) })
	p.Ready()
	return p
}

func postgresURL(port string) string { return "postgres://berth@127.0.0.1:" + port + "/postgres" }

// notAsRoot gives a program that refuses to run as root another name for the same user.
func notAsRoot(args ...string) []string {
	return append([]string{"unshare", "--user", "--map-user=65534"}, args...)
}

func runToEnd(t T, args []string) {
	t.Helper()
	if out, err := exec.CommandContext(context.Background(), args[0], args[1:]...).CombinedOutput(); err != nil {
		t.Fatal(fmt.Sprintf("%s: %v\n%s", args, err, out))
	}
}

// StartPgBouncer puts PgBouncer in front of p, with further lines of configuration, and returns its URL.
func (p *Postgres) StartPgBouncer(settings ...string) string {
	p.t.Helper()
	dir, port := Folder(p.t), Port(p.t)
	conf := fmt.Sprintf(`[databases]
postgres = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = trust
auth_file = %s/users
%s
`, p.Port, port, dir, strings.Join(settings, "\n"))
	must(p.t, os.WriteFile(dir+"/users", []byte(`"berth" ""`+"\n"), 0o600))
	must(p.t, os.WriteFile(dir+"/pgbouncer.ini", []byte(conf), 0o600))
	url := postgresURL(port)
	Start(p.t, os.Environ(), notAsRoot("pgbouncer", dir+"/pgbouncer.ini")...).Await(func() bool { return testdb.Exec(url, "SELECT 1") == nil })
	return url
}

// Ready waits until it answers. After a kill it refuses to start until its old children have gone, so it is tried again.
func (p *Postgres) Ready() {
	p.t.Helper()
	Eventually(p.t, "PostgreSQL answers", func() bool {
		if p.Exited() {
			p.Restart()
		}
		return testdb.Exec(p.URL, "SELECT 1") == nil
	})
}

// Slurm is a slurmctld with no slurmd. It needs a second address on loopback, such as 127.0.0.2.
type Slurm struct {
	*Process
	// Env points Slurm's commands at it.
	Env  []string
	port string
}

// StartSlurm returns once it answers.
func StartSlurm(t T, nodes []string, topology string) *Slurm {
	t.Helper()
	dir, port := Folder(t), Port(t)
	me, err := user.Current()
	must(t, err)
	var conf strings.Builder
	// Nodes that are not CLOUD would soon count as not responding.
	fmt.Fprintf(&conf, `ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=%[3]s
SlurmUser=%[2]s
AuthInfo=socket=%[1]s/munge.sock
StateSaveLocation=%[1]s
SlurmctldPidFile=%[1]s/slurmctld.pid
SuspendProgram=/bin/true
ResumeProgram=/bin/true
SuspendTime=3600
ResumeTimeout=3600
PrivateData=cloud
MailProg=/bin/true
SelectType=select/linear
TopologyPlugin=topology/tree
`, dir, me.Username, port)
	for _, node := range nodes {
		fmt.Fprintf(&conf, "NodeName=%s NodeAddr=127.0.0.1 CPUs=1 State=CLOUD\n", node)
	}
	conf.WriteString("PartitionName=all Nodes=ALL Default=YES State=UP\n")
	for name, text := range map[string]string{"slurm.conf": conf.String(), "topology.conf": topology, "munge.key": rand.Text() + rand.Text()} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	env := []string{"SLURM_CONF=" + dir + "/slurm.conf", "TZ=UTC"}
	Start(t, env, "munged", "--foreground", "--force", "--key-file="+dir+"/munge.key", "--socket="+dir+"/munge.sock", "--pid-file="+dir+"/munge.pid", "--seed-file="+dir+"/munge.seed").Await(func() bool {
		_, err := os.Stat(dir + "/munge.sock")
		return err == nil
	})
	s := &Slurm{Start(t, env, "slurmctld", "-D"), env, port}
	s.Ready()
	return s
}

// Ready waits until it listens, which it does once it has read its state.
func (s *Slurm) Ready() {
	s.t.Helper()
	s.Await(func() bool {
		conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", "127.0.0.1:"+s.port)
		return err == nil && conn.Close() == nil
	})
}

// Scontrol feeds commands, one a line, to a single scontrol, and returns all that it prints.
func (s *Slurm) Scontrol(commands string) string {
	cmd := exec.CommandContext(context.Background(), "scontrol")
	cmd.Env, cmd.Stdin = s.Env, strings.NewReader(commands+"\nexit\n")
	out, _ := cmd.CombinedOutput() // callers read the words
	return string(out)
}
