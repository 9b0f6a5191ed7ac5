package conformance

import (
	"flag"
	"fmt"
	"net"
	"os"
	"slices"
	"testing"
)

var shared suite

func TestMain(m *testing.M) {
	flag.Parse()
	defer shared.end()
	interfaces, err := net.Interfaces()
	if err != nil || slices.ContainsFunc(interfaces, leadsOutside) {
		shared.Fatal("These tests need a network with only loopback. Run them with conformance/run.")
	}
	if *preload {
		preloadGcloud(&shared)
	}
	m.Run()
}

func leadsOutside(i net.Interface) bool {
	return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0
}

// suite stands in for a test as the owner of programs that all the tests share.
type suite struct{ cleanups []func() }

func (*suite) Helper() {}

func (s *suite) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *suite) Fatal(args ...any) {
	fmt.Fprintln(os.Stderr, args...)
	s.end()
	os.Exit(1)
}

func (s *suite) end() {
	cleanups := s.cleanups
	s.cleanups = nil // a clean-up may itself call Fatal
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}
