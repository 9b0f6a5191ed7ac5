package sandbox

import (
	"sync"

	"github.com/berth/berth/internal/wire/berthv1"
)

// The log forgets its oldest calls beyond either limit.
const (
	maxCalls    = 10_000
	maxLogBytes = 64 << 20
)

// Log is the latest calls to Google's API. The zero value is empty.
type Log struct {
	mu    sync.Mutex
	calls []berthv1.Call
	bytes int
}

func size(c berthv1.Call) int {
	return len(c.Verb) + len(c.Path) + len(c.Query) + len(c.Request) + len(c.Response)
}

// Add appends a call.
func (l *Log) Add(c berthv1.Call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls, l.bytes = append(l.calls, c), l.bytes+size(c)
	for len(l.calls) > maxCalls || l.bytes > maxLogBytes {
		l.bytes -= size(l.calls[0])
		l.calls[0], l.calls = berthv1.Call{}, l.calls[1:]
	}
}

// Calls returns the log, oldest first.
func (l *Log) Calls() []berthv1.Call {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([]berthv1.Call{}, l.calls...)
}

// Clear empties the log.
func (l *Log) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls, l.bytes = nil, 0
}
