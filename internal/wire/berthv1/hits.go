package berthv1

// DryRun is what the answer to a dry run has beside its usual fields.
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
	// Effect says what becomes of it, in sentences.
	Effect string `json:"effect"`
}

// Label returns the name, with a job's user.
func (h Hit) Label() string {
	if h.User == "" {
		return h.Name
	}
	return h.Name + " (" + h.User + ")"
}
