package berthv1

import "encoding/json"

// DryRun is what the answer to a dry run has beside its usual fields, in either API.
type DryRun struct {
	Hits []Hit `json:"hits,omitempty"`
}

// Hit is an instance, a job or pod, or a booking that a change stops, moves or takes something from.
type Hit struct {
	Kind string `json:"kind" enum:"instance job booking"`
	Zone string `json:"zone"`
	// Name is PROJECT/NAME, or a job's id. An instance that the caller may not list has only its id.
	Name string `json:"name"`
	// User is whose job it is.
	User string `json:"user,omitempty"`
	// Effects says what becomes of it, in sentences.
	Effects []string `json:"effects"`
}

// Label returns the name, with a job's user.
func (h Hit) Label() string {
	if h.User == "" {
		return h.Name
	}
	return h.Name + " (" + h.User + ")"
}

// WithHits adds hits to an answer, which must encode as an object if there are any.
func WithHits(answer any, hits []Hit) any {
	if len(hits) == 0 {
		return answer
	}
	var fields map[string]json.RawMessage
	usual, _ := json.Marshal(answer) // every answer encodes
	_ = json.Unmarshal(usual, &fields)
	all := map[string]any{"hits": hits}
	for name, value := range fields {
		all[name] = value
	}
	return all
}
