// Package discovery reads Google's discovery documents, for the generator of the wire
// types and for the tests that hold Berth's answers against them. No binary links it.
package discovery

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// Source is the module that ships the documents.
const Source = "google.golang.org/api@v0.317.0"

// Document describes one version of one API.
type Document struct {
	Schemas   map[string]*Schema
	Resources map[string]struct {
		Methods map[string]struct{ Response *Schema }
	}
}

// Schema describes a JSON value.
type Schema struct {
	Ref          string `json:"$ref"`
	Type, Format string
	Enum         []string
	Items        *Schema
	Values       *Schema `json:"additionalProperties"`
	Properties   map[string]*Schema
}

// Documents holds Compute Engine's two versions, and Resource Manager's first.
type Documents struct{ V1, Beta, ResourceManager Document }

// Load has the go command fetch the documents, if it has not yet.
var Load = sync.OnceValues(func() (*Documents, error) {
	fetch := exec.CommandContext(context.Background(), "go", "mod", "download", "-json", Source)
	out, err := fetch.Output()
	if err != nil {
		return nil, fmt.Errorf("download %s: %w: %s", Source, err, out)
	}
	var module struct{ Dir string }
	if err := json.Unmarshal(out, &module); err != nil {
		return nil, err
	}
	d := new(Documents)
	for path, doc := range map[string]*Document{
		"compute/v1/compute-api.json":                           &d.V1,
		"compute/v0.beta/compute-api.json":                      &d.Beta,
		"cloudresourcemanager/v1/cloudresourcemanager-api.json": &d.ResourceManager,
	} {
		data, err := os.ReadFile(filepath.Join(module.Dir, path))
		if err == nil {
			err = json.Unmarshal(data, doc)
		}
		if err != nil {
			return nil, err
		}
	}
	return d, nil
})
