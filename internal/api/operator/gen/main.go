// Command gen writes the OpenAPI description of /berth/v1, from its route table, to the file it is given.
package main

import (
	"bytes"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth/berth/internal/api/operator"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

type schema struct {
	Ref        string             `yaml:"$ref,omitempty"`
	Type       string             `yaml:"type,omitempty"`
	Enum       []string           `yaml:"enum,omitempty,flow"`
	Items      *schema            `yaml:"items,omitempty"`
	Values     *schema            `yaml:"additionalProperties,omitempty"`
	Required   []string           `yaml:"required,omitempty,flow"`
	Properties map[string]*schema `yaml:"properties,omitempty"`
}

type parameter struct {
	Name        string  `yaml:"name"`
	In          string  `yaml:"in"`
	Description string  `yaml:"description,omitempty"`
	Required    bool    `yaml:"required,omitempty"`
	Schema      *schema `yaml:"schema,flow"`
}

type body struct {
	Description string                        `yaml:"description,omitempty"`
	Content     map[string]map[string]*schema `yaml:"content,flow"`
}

type operation struct {
	ID         string          `yaml:"operationId"`
	Summary    string          `yaml:"summary"`
	Permission string          `yaml:"x-permission"`
	OrElse     []string        `yaml:"x-or-permission,omitempty,flow"`
	Parameters []parameter     `yaml:"parameters,omitempty"`
	Body       *body           `yaml:"requestBody,omitempty"`
	Responses  map[string]body `yaml:"responses"`
}

type document struct {
	OpenAPI    string                          `yaml:"openapi"`
	Info       map[string]string               `yaml:"info"`
	Security   []map[string][]string           `yaml:"security"`
	Paths      map[string]map[string]operation `yaml:"paths"`
	Components struct {
		Security map[string]map[string]string `yaml:"securitySchemes"`
		Schemas  map[string]*schema           `yaml:"schemas"`
	} `yaml:"components"`
}

const (
	overview = "Times are RFC 3339. Durations are written like 1d2h30m. A host may be a list with ranges, such as gpu[001-018]. " +
		"A refusal has its facts in error.details[0], a google.rpc.ErrorInfo: reason is its kind, and metadata holds those it has of " +
		"field, value, cause, resource, requested, fits, earliestStartTime and latestEndTime. " +
		"With dryRun, an answer also has the fields of DryRun. " +
		"A change that does not list If-Match refuses it."
	ifMatch = "The ETag from a GET of the reservation or future reservation under /compute, a list of them, or *."
)

func main() {
	doc := document{
		OpenAPI:  "3.1.0",
		Info:     map[string]string{"title": "Berth operator API", "version": "v1", "description": overview},
		Security: []map[string][]string{{"token": {}}},
		Paths:    map[string]map[string]operation{},
	}
	doc.Components.Security = map[string]map[string]string{"token": {"type": "http", "scheme": "bearer"}}
	doc.Components.Schemas = map[string]*schema{}
	doc.schema(reflect.TypeFor[berthv1.DryRun]())
	for _, rt := range operator.Routes() {
		path := operator.Prefix + rt.Path
		if doc.Paths[path] == nil {
			doc.Paths[path] = map[string]operation{}
		}
		doc.Paths[path][strings.ToLower(rt.Verb)] = doc.operation(rt)
	}
	out := bytes.NewBufferString("# Generated from the route table by 'go generate ./...'. Do not edit.\n")
	enc := yaml.NewEncoder(out)
	enc.SetIndent(2)
	if err := enc.Encode(doc); err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(os.Args[1], out.Bytes(), 0o644); err != nil {
		log.Fatal(err)
	}
}

func (d *document) operation(rt operator.Route) operation {
	content := func(description string, t reflect.Type) body {
		return body{description, map[string]map[string]*schema{"application/json": {"schema": d.schema(t)}}}
	}
	op := operation{ID: rt.Method, Summary: rt.Summary, Permission: rt.Permission, OrElse: rt.OrElse, Responses: map[string]body{
		"200": content("Done.", rt.Output), "default": content("Refused.", reflect.TypeFor[gce.ErrorBody]()),
	}}
	if rt.Output == reflect.TypeFor[operator.Download]() {
		op.Responses["200"] = body{"A file.", map[string]map[string]*schema{"application/vnd.sqlite3": {}}}
	}
	for _, m := range regexp.MustCompile(`{(\w+)}`).FindAllStringSubmatch(rt.Path, -1) {
		op.Parameters = append(op.Parameters, parameter{Name: m[1], In: "path", Required: true, Schema: &schema{Type: "string"}})
	}
	if rt.Verb != http.MethodGet {
		op.Parameters = append(op.Parameters, parameter{Name: "dryRun", In: "query", Schema: &schema{Type: "boolean"}})
	}
	if rt.TakesIfMatch() {
		header := parameter{Name: "If-Match", In: "header", Description: ifMatch, Schema: &schema{Type: "string"}}
		op.Parameters = append(op.Parameters, header)
		op.Responses["412"] = content("If-Match does not name the present ETag. Nothing has changed.", reflect.TypeFor[gce.ErrorBody]())
	}
	if rt.Verb != http.MethodGet && rt.Verb != http.MethodDelete {
		op.Body = new(content("", rt.Input))
		return op
	}
	for f := range rt.Input.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		op.Parameters = append(op.Parameters, parameter{Name: name, In: "query", Required: options == "", Schema: d.schema(f.Type)})
	}
	return op
}

var scalarTypes = map[reflect.Kind]string{
	reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Float64: "number",
}

func (d *document) schema(t reflect.Type) *schema {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[json.RawMessage]() || t == reflect.TypeFor[operator.Download]():
		return &schema{Type: "object"}
	case kind == reflect.Pointer:
		return d.schema(t.Elem())
	case kind == reflect.Slice:
		return &schema{Type: "array", Items: d.schema(t.Elem())}
	case kind == reflect.Map:
		return &schema{Type: "object", Values: d.schema(t.Elem())}
	case kind != reflect.Struct:
		return &schema{Type: scalarTypes[kind]}
	}
	object := &schema{Type: "object", Properties: map[string]*schema{}}
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		object.Properties[name] = d.schema(f.Type)
		object.Properties[name].Enum = strings.Fields(f.Tag.Get("enum"))
		if options == "" {
			object.Required = append(object.Required, name)
		}
	}
	name := regexp.MustCompile(`^List\[.*\.(\w+)\]$`).ReplaceAllString(t.Name(), "${1}List")
	if name == "" {
		return object
	}
	d.Components.Schemas[name] = object
	return &schema{Ref: "#/components/schemas/" + name}
}
