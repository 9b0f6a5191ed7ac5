//go:build unix

package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/testing/testdb"
)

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
