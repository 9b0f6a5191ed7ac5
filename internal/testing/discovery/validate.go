package discovery

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/wire/berthv1"
)

// Validate returns how a call's answer departs from the schema of its method and version, or nil.
func Validate(call berthv1.Call) error {
	docs, err := Load()
	if err != nil {
		return err
	}
	doc, want := &docs.V1, errorEnvelope
	switch {
	case strings.HasPrefix(call.Path, "/compute/beta/"):
		doc = &docs.Beta
	case strings.HasPrefix(call.Path, "/compute/alpha/"):
		if doc, err = loadAlpha(); err != nil {
			return err
		}
	case strings.HasPrefix(call.Path, "/v1/"):
		doc = &docs.ResourceManager
	}
	if name := strings.Split(call.Method, "."); call.Status == http.StatusOK {
		if want = doc.Resources[name[1]].Methods[name[2]].Response; want == nil {
			return fmt.Errorf("%s %s: Google has no method %s in this version", call.Verb, call.Path, call.Method)
		}
	}
	dec := json.NewDecoder(bytes.NewReader(call.Response))
	dec.UseNumber()
	var answer any
	if err = dec.Decode(&answer); err == nil {
		err = doc.check(answer, want, "answer")
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", call.Verb, call.Path, err)
	}
	return nil
}

// errorEnvelope is in no document, so it follows the recorded errors.
var errorEnvelope = object(map[string]*Schema{"error": object(map[string]*Schema{
	"code": {Type: "integer", Format: "int32"}, "message": {Type: "string"},
	"errors": {Type: "array", Items: object(map[string]*Schema{"message": {Type: "string"}, "domain": {Type: "string"}, "reason": {Type: "string"}})},
	// details holds a google.rpc.ErrorInfo, for a caller that asks.
	"details": {Type: "array", Items: object(map[string]*Schema{
		"@type": {Type: "string"}, "domain": {Type: "string"}, "reason": {Type: "string"},
		"metadata": {Type: "object", Values: &Schema{Type: "string"}},
	})},
})})

func object(properties map[string]*Schema) *Schema {
	return &Schema{Type: "object", Properties: properties}
}

func (d *Document) check(value any, s *Schema, at string) error {
	if s == nil {
		return fmt.Errorf("%s is not in the schema", at)
	}
	s = cmp.Or(d.Schemas[s.Ref], s)
	var errs []error
	fits := false
	switch v := value.(type) {
	case map[string]any:
		if fits = s.Type == "object"; fits {
			for key, item := range v {
				errs = append(errs, d.check(item, cmp.Or(s.Properties[key], s.Values), at+"."+key))
			}
		}
	case []any:
		if fits = s.Type == "array"; fits {
			for i, item := range v {
				errs = append(errs, d.check(item, s.Items, fmt.Sprintf("%s[%d]", at, i)))
			}
		}
	case string:
		fits = s.Type == "string" && (s.Enum == nil || slices.Contains(s.Enum, v)) && hasFormat(v, s.Format)
	case json.Number:
		fits = (s.Type == "integer" || s.Type == "number") && hasFormat(v.String(), s.Format)
	case bool:
		fits = s.Type == "boolean"
	}
	if !fits && s.Type != "any" {
		return fmt.Errorf("%s is %.80v, but the schema wants %s %s %v", at, value, s.Type, s.Format, s.Enum)
	}
	return errors.Join(errs...)
}

func hasFormat(text, format string) bool {
	var err error
	switch format {
	case "int32":
		_, err = strconv.ParseInt(text, 10, 32)
	case "int64":
		_, err = strconv.ParseInt(text, 10, 64)
	case "uint32", "uint64":
		_, err = strconv.ParseUint(text, 10, 64)
	case "byte":
		_, err = base64.StdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/").Replace(text))
	case "google-datetime":
		_, err = time.Parse(time.RFC3339, text)
	}
	return err == nil
}
