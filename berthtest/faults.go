package berthtest

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/berth/berth/internal/wire/berthv1"
)

// Fault makes the next matching calls to Google's API fail or take long. Where several match, the oldest strikes.
type Fault struct {
	// Method is Google's name for it, such as reservations.insert, and may hold '*'. Empty is any.
	Method string
	// Path is any part of the URL's path.
	Path string
	// Count is how many calls it strikes, 1 unless given.
	Count int

	// Status answers with an HTTP error, whose Reason is Google's usual one unless given.
	// With After, the change is made first, as when a reply is lost.
	Status int
	Reason string
	After  bool
	// OperationError fails the call's operation: ZONE_RESOURCE_POOL_EXHAUSTED, QUOTA_EXCEEDED or CONDITION_NOT_MET.
	OperationError string
	Message        string
	// Delay holds the call up, on the real clock.
	Delay time.Duration
	// Polls is how many polls find the call's operation still RUNNING.
	Polls int
}

// Inject arms a fault.
func (s *Server) Inject(f Fault) {
	s.t.Helper()
	s.call(http.MethodPost, "sandbox/faults", berthv1.Fault{
		Method: f.Method, Path: f.Path, Count: f.Count, Status: f.Status, Reason: f.Reason, After: f.After,
		OperationError: f.OperationError, Message: f.Message, Delay: f.Delay.String(), Polls: f.Polls,
	}, nil)
}

// Request is one call to Google's API, with its answer. Each part of a batch is one.
type Request struct {
	Time time.Time `json:"time"`
	// Method is Google's name for it, such as compute.reservations.insert. It is empty if Berth serves no such route.
	Method   string          `json:"method"`
	Verb     string          `json:"verb"`
	Path     string          `json:"path"`
	Query    string          `json:"query"`
	Body     json.RawMessage `json:"request"`
	Status   int             `json:"status"`
	Response json.RawMessage `json:"response"`
}

// Requests returns the latest 10,000 calls, oldest first.
func (s *Server) Requests() []Request {
	s.t.Helper()
	var list berthv1.List[Request]
	s.call(http.MethodGet, "sandbox/requests", nil, &list)
	return list.Items
}
