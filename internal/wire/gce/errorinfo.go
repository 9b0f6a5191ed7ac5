package gce

import (
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/problem"
)

// ErrorDomain is the domain of every ErrorInfo that Berth sends.
const ErrorDomain = "berth"

// The reasons of a refusal for capacity when enough hosts are unbooked, but are not together, or run a scheduler's work.
const (
	fragmented = "FRAGMENTED"
	occupied   = "OCCUPIED"
)

// The keys of an ErrorInfo's metadata.
const (
	keyField     = "field"
	keyValue     = "value"
	keyCause     = "cause"
	keyResource  = "resource"
	keyRequested = "requested"
	keyFits      = "fits"
	keyEarliest  = "earliestStartTime"
	keyLatestEnd = "latestEndTime"
)

// ErrorFormatHeader with the value 2 asks for the details of an HTTP error, as does $.xgafv=2 in the query.
const ErrorFormatHeader = "X-Goog-Api-Format-Version"

// wantsDetails reports whether a request's HTTP error is to have details. Google's API sends
// them only when asked, since gcloud and the Go client print them in full with every error.
func wantsDetails(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/berth/") || r.Header.Get(ErrorFormatHeader) == "2" || r.URL.Query().Get("$.xgafv") == "2"
}

const errorInfoType = "type.googleapis.com/google.rpc.ErrorInfo"

// ErrorDetail is an ErrorInfo as an HTTP error spells it.
type ErrorDetail struct {
	Type     string            `json:"@type"`
	Reason   string            `json:"reason"`
	Domain   string            `json:"domain"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

// errorInfo returns all the facts of a refusal. A fact that it does not have is left out.
func errorInfo(e *problem.Error) *ErrorInfo {
	info := shortfallInfo(e)
	resource := e.Subject
	if e.Kind == problem.KindCapacity && resource != "" {
		resource = "zones/" + resource
	}
	maps.Copy(info.Metadatas, map[string]string{keyField: e.Field, keyValue: e.Value, keyCause: e.Detail, keyResource: resource})
	maps.DeleteFunc(info.Metadatas, func(_, value string) bool { return value == "" })
	return info
}

// shortfallInfo returns a refusal's reason and, if it has one, its shortfall.
func shortfallInfo(e *problem.Error) *ErrorInfo {
	info := &ErrorInfo{Domain: ErrorDomain, Reason: wording[e.Kind].info, Metadatas: map[string]string{}}
	s := e.Shortfall
	if s == nil {
		return info
	}
	if s.Fragmented && e.Kind == problem.KindCapacity {
		info.Reason = fragmented
	}
	if s.Occupied && e.Kind == problem.KindCapacity {
		info.Reason = occupied
	}
	info.Metadatas[keyRequested] = strconv.Itoa(s.Requested)
	info.Metadatas[keyFits] = strconv.Itoa(s.Fits)
	if s.LatestEnd != 0 {
		info.Metadatas[keyLatestEnd] = UTC(s.LatestEnd)
	}
	if s.Earliest != 0 {
		info.Metadatas[keyEarliest] = UTC(s.Earliest)
	}
	return info
}

// Facts is an ErrorInfo as typed values. What a refusal does not have is zero.
type Facts struct {
	Kind problem.Kind
	// Field is the input at fault, by the name that the caller gave it, and Value what it held.
	Field, Value string
	// Cause is the message without the sentence that wraps it.
	Cause string
	// Resource is the path of the resource concerned.
	Resource  string
	Shortfall *problem.Shortfall
}

// Facts reads an ErrorInfo. One that is nil, or from another domain, has none.
func (info *ErrorInfo) Facts() Facts {
	if info == nil || info.Domain != ErrorDomain {
		return Facts{}
	}
	m := info.Metadatas
	facts := Facts{Field: m[keyField], Value: m[keyValue], Cause: m[keyCause], Resource: m[keyResource]}
	for kind, w := range wording {
		if w.info == info.Reason {
			facts.Kind = kind
		}
	}
	if info.Reason == fragmented || info.Reason == occupied {
		facts.Kind = problem.KindCapacity
	}
	if requested, err := strconv.Atoi(m[keyRequested]); err == nil {
		// A fact that cannot be read stays zero: the refusal matters more.
		s := &problem.Shortfall{Fragmented: info.Reason == fragmented, Occupied: info.Reason == occupied, Requested: requested}
		s.Fits, _ = strconv.Atoi(m[keyFits])
		s.Earliest, _ = ParseTime(keyEarliest, m[keyEarliest])
		s.LatestEnd, _ = ParseTime(keyLatestEnd, m[keyLatestEnd])
		facts.Shortfall = s
	}
	return facts
}

// Facts reads the facts of an HTTP error.
func (b *ErrorBody) Facts() Facts {
	for _, d := range b.Error.Details {
		if d.Type == errorInfoType {
			return (&ErrorInfo{Domain: d.Domain, Reason: d.Reason, Metadatas: d.Metadata}).Facts()
		}
	}
	return Facts{}
}

// Facts reads the facts of an operation's error. Without details, its code still gives its kind.
func (e *OperationErrorErrors) Facts() Facts {
	if len(e.ErrorDetails) > 0 {
		return e.ErrorDetails[0].ErrorInfo.Facts()
	}
	for kind, w := range wording {
		if w.code != "" && w.code == e.Code {
			return Facts{Kind: kind}
		}
	}
	return Facts{}
}
