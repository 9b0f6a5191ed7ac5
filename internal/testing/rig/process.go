//go:build unix

// Package rig starts the real programs that tests and benchmarks run against, each on loopback and in a folder of its own.
package rig

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// T is the part of a test that this package needs.
type T interface {
	Helper()
	Fatal(args ...any)
	Cleanup(func())
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits for something. Its deadline is for a hang, and is no measure.
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("this never happened: " + what)
		}
	}
}

// Folder returns a temporary folder whose path is short enough for a socket.
func Folder(t T) string {
	dir, err := os.MkdirTemp("", "berth")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	return dir
}

var lastPort atomic.Int32

// Port returns a free port, below those that the system hands out, so that it stays free while its program restarts.
func Port(t T) string {
	for range 1000 {
		port := strconv.Itoa(20000 + os.Getpid()%100*100 + int(lastPort.Add(1)))
		if l, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:"+port); err == nil {
			must(t, l.Close())
			return port
		}
	}
	t.Fatal("no port is free")
	return ""
}

// Process is a program in the background, which is killed when the test ends.
type Process struct {
	t         T
	env, args []string
	log       string
	cmd       *exec.Cmd
	done      chan struct{}
}

// Start starts a program.
func Start(t T, env []string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, env: env, args: args, log: filepath.Join(Folder(t), "log")}
	p.Restart()
	t.Cleanup(func() { p.Stop(syscall.SIGKILL) })
	return p
}

// Restart starts a program that has been stopped again.
func (p *Process) Restart() {
	p.t.Helper()
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(p.t, err)
	defer log.Close()
	cmd, done := exec.CommandContext(context.Background(), p.args[0], p.args[1:]...), make(chan struct{})
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = p.env, log, log, &syscall.SysProcAttr{Setpgid: true}
	must(p.t, cmd.Start())
	p.cmd, p.done = cmd, done
	go func() {
		_ = cmd.Wait() // it is usually killed
		close(done)
	}()
}

// Exited reports whether the program has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Stop signals the program and its children, and waits for it to end.
func (p *Process) Stop(signal syscall.Signal) {
	if !p.Exited() {
		_ = syscall.Kill(-p.cmd.Process.Pid, signal) // it may have just ended
	}
	<-p.done
}

// Await waits until the program is ready, and fails with its output if it ends first.
func (p *Process) Await(ready func() bool) {
	p.t.Helper()
	Eventually(p.t, p.args[0]+" is ready", func() bool {
		if p.Exited() {
			p.t.Fatal(p.args[0] + " has ended:\n" + p.Log())
		}
		return ready()
	})
}

// Log returns all that the program has printed.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.log)
	must(p.t, err)
	return string(text)
}

// Resident returns the bytes of memory that the program has now, and the most that it has had.
func (p *Process) Resident() (now, peak float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	must(p.t, err)
	for line := range strings.Lines(string(status)) {
		_, _ = fmt.Sscanf(line, "VmRSS: %f", &now)
		_, _ = fmt.Sscanf(line, "VmHWM: %f", &peak)
	}
	return now * 1024, peak * 1024
}
