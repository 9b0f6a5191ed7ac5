//go:build unix

package rig

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
)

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
	munge := dir + "/munge"
	munged := Start(t, env, "munged", "--foreground", "--force",
		"--key-file="+munge+".key", "--socket="+munge+".sock", "--pid-file="+munge+".pid", "--seed-file="+munge+".seed")
	munged.Await(func() bool {
		_, err := os.Stat(munge + ".sock")
		return err == nil
	})
	s := &Slurm{Start(t, env, "slurmctld", "-D"), env, port}
	s.Ready()
	return s
}

// Scontrol feeds commands, one a line, to a single scontrol, and returns all that it prints.
func (s *Slurm) Scontrol(commands string) string {
	cmd := exec.CommandContext(context.Background(), "scontrol")
	cmd.Env, cmd.Stdin = s.Env, strings.NewReader(commands+"\nexit\n")
	out, _ := cmd.CombinedOutput() // callers read the words
	return string(out)
}

// Ready waits until it listens, which it does once it has read its state.
func (s *Slurm) Ready() {
	s.t.Helper()
	s.Await(func() bool {
		conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", "127.0.0.1:"+s.port)
		return err == nil && conn.Close() == nil
	})
}
