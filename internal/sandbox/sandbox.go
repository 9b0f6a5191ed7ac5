// Package sandbox owns the tools that only a sandbox has: injected faults, slow
// operations, the log of requests, and the proxy that stands in for Google's hosts.
package sandbox

import (
	"context"
	"sync"
)

// Tools is one sandbox's faults and log. They live in memory, and a restart forgets them.
type Tools struct {
	Log Log
	// Proxy answers CONNECT.
	Proxy *Proxy
	// Populate loads what the server was started with, after a reset.
	Populate func(context.Context) error
	// Sync, if set, makes a pass of a pretend scheduler.
	Sync func(context.Context)

	mu     sync.Mutex
	faults []*fault
	issued int
	// polls holds, by name, how many more times each slow operation reads as running.
	polls map[string]int
}

// Reset forgets the faults, the slow operations and the log.
func (t *Tools) Reset() {
	t.Log.Clear()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.faults, t.issued, t.polls = nil, 0, nil
}

// Slow makes an operation read as running for the given number of polls.
func (t *Tools) Slow(operation string, polls int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.polls == nil {
		t.polls = map[string]int{}
	}
	t.polls[operation] = polls
}

// Poll counts one poll of an operation. Production has no tools, so t may be nil.
func (t *Tools) Poll(operation string) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.polls[operation] == 0 {
		delete(t.polls, operation)
	} else {
		t.polls[operation]--
	}
}

// Running reports whether an operation still reads as running. t may be nil.
func (t *Tools) Running(operation string) bool {
	if t == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	_, slow := t.polls[operation]
	return slow
}
