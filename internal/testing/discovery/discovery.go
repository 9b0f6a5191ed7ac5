// Package discovery reads Google's discovery documents, for the generator of the wire
// types and for the tests that hold Berth's answers against them. No binary links it.
package discovery

import (
	"context"
	"encoding/json"
	"errors"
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
	Resources map[string]struct{ Methods map[string]Method }
}

// Method describes one call.
type Method struct {
	Path, HTTPMethod  string
	Request, Response *Schema
}

// Schema describes a JSON value.
type Schema struct {
	Ref          string `json:"$ref"`
	Type, Format string
	Default      string
	ReadOnly     bool
	Enum         []string
	Items        *Schema
	Values       *Schema `json:"additionalProperties"`
	Properties   map[string]*Schema
}

// Documents holds Compute Engine's two versions, and Resource Manager's first.
type Documents struct{ V1, Beta, ResourceManager Document }

// moduleDir has the go command fetch the documents, if it has not yet.
var moduleDir = sync.OnceValues(func() (string, error) {
	fetch := exec.CommandContext(context.Background(), "go", "mod", "download", "-json", Source)
	out, err := fetch.Output()
	if err != nil {
		return "", fmt.Errorf("download %s: %w: %s", Source, err, out)
	}
	var module struct{ Dir string }
	err = json.Unmarshal(out, &module)
	return module.Dir, err
})

func read(path string, into *Document) error {
	dir, err := moduleDir()
	if err != nil {
		return err
	}
	data, err := os.ReadFile(filepath.Join(dir, path))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// Load returns the documents.
var Load = sync.OnceValues(func() (*Documents, error) {
	d := new(Documents)
	return d, errors.Join(
		read("compute/v1/compute-api.json", &d.V1),
		read("compute/v0.beta/compute-api.json", &d.Beta),
		read("cloudresourcemanager/v1/cloudresourcemanager-api.json", &d.ResourceManager),
	)
})

// loadAlpha is apart from Load, since the document is large and few tests need it.
var loadAlpha = sync.OnceValues(func() (*Document, error) {
	d := new(Document)
	return d, read("compute/v0.alpha/compute-api.json", d)
})
