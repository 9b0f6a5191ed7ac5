package berthv1

import (
	"encoding/json"
	"fmt"

	"github.com/berth/berth/internal/wire/inventory"
)

// Fault makes the next matching calls to Google's API fail or take long.
type Fault struct {
	ID string `json:"id,omitempty"`
	// Method is Google's name for it, such as reservations.insert, and may hold '*'. Empty is any.
	Method string `json:"method,omitempty"`
	// Path is any part of the URL's path.
	Path string `json:"path,omitempty"`
	// Count is how many calls it strikes, 1 unless given.
	Count int `json:"count,omitempty"`

	// Status answers with an HTTP error. With After, the change is made first, as when a reply is lost.
	Status int    `json:"status,omitempty"`
	Reason string `json:"reason,omitempty"`
	After  bool   `json:"after,omitempty"`
	// OperationError is the code that the call's operation fails with.
	OperationError string `json:"operationError,omitempty" enum:"ZONE_RESOURCE_POOL_EXHAUSTED QUOTA_EXCEEDED CONDITION_NOT_MET"`
	Message        string `json:"message,omitempty"`
	// Delay holds the call up, on the real clock.
	Delay string `json:"delay,omitempty"`
	// Polls is how many polls find the call's operation still RUNNING.
	Polls int `json:"polls,omitempty"`
}

// Call is one request to Google's API, with its answer. Each part of a batch is a call.
type Call struct {
	Time string `json:"time"`
	// Method is Google's name for it, and is absent if Berth serves no such route.
	Method string `json:"method,omitempty"`
	Verb   string `json:"verb"`
	Path   string `json:"path"`
	Query  string `json:"query,omitempty"`
	Status int    `json:"status"`
	// Request is absent unless the call read a body that is JSON.
	Request  json.RawMessage `json:"request,omitempty"`
	Response json.RawMessage `json:"response"`
}

// SavedFiles is gcloud's saved output, as JSON or YAML.
type SavedFiles struct {
	Files []SavedFile `json:"files"`
}

// SavedFile is one file's text. Its name is for messages.
type SavedFile struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Loaded tells what was recreated.
type Loaded struct {
	// Reservations holds their paths.
	Reservations []string `json:"reservations"`
	// Notices tells where the result differs from the files.
	Notices []string `json:"notices,omitempty"`
}

// Proxy is what a client needs to trust a sandbox as Google.
type Proxy struct {
	Hosts []string `json:"hosts"`
	// Certificate is the CA's, as PEM, and Path a file on the server's machine that holds it.
	Certificate string `json:"certificate"`
	Path        string `json:"path"`
}

// ReadSaved reads the files at the paths.
func ReadSaved(paths []string) (saved SavedFiles, err error) {
	for _, path := range paths {
		text, err := inventory.ReadText(path)
		if err != nil {
			return saved, fmt.Errorf("%s: %w", path, err)
		}
		saved.Files = append(saved.Files, SavedFile{path, string(text)})
	}
	return saved, nil
}
