package gce

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/berth/berth/internal/base/problem"
)

// Collection is what the discovery document says of a kind of resource, whose schema is T.
type Collection[T any] struct {
	// Resource names its methods, as in globalAddresses.insert.
	Resource string
	// Path is where it is listed, such as projects/{project}/regions/{region}/subnetworks.
	Path string
	// The kinds leave out "compute#". AggregateKind is empty if there is no aggregated list.
	Kind, ListKind, AggregateKind string
	// Methods holds each method's HTTP verb.
	Methods map[string]string
}

// Name returns the collection's name in a path.
func (c Collection[T]) Name() string { return NameOf(c.Path) }

// Set sets a top-level field of a wire value, if its type has one of that name.
func Set(resource any, name string, value any) {
	v := reflect.ValueOf(resource).Elem()
	if f := fieldsOf(v.Type())[name]; f != nil {
		v.Field(f.index).Set(reflect.ValueOf(value))
	}
}

// Text returns the first value at a dotted path of a wire value, or "".
func Text(resource any, path string) string {
	for _, v := range Lookup(resource)(strings.Split(path, ".")) {
		return v.Text
	}
	return ""
}

// Labels returns a wire value's labels, if its type has any.
func Labels(resource any) map[string]string {
	v := reflect.ValueOf(resource).Elem()
	if f := fieldsOf(v.Type())["labels"]; f != nil {
		labels, _ := v.Field(f.index).Interface().(map[string]string)
		return labels
	}
	return nil
}

// ClearOutput clears the top-level fields that only the server sets, which a client may send back as it read them.
func ClearOutput(resource any) {
	v := reflect.ValueOf(resource).Elem()
	for name, f := range fieldsOf(v.Type()) {
		if f.output || name == "fingerprint" || name == "labelFingerprint" {
			v.Field(f.index).SetZero()
		}
	}
}

// Fingerprint returns the short hash by which a client proves that it has seen a value. Empty values all have the same.
func Fingerprint(value any) string {
	data, _ := json.Marshal(value) // wire values always encode
	if len(data) == len("{}") {
		data = []byte("null")
	}
	sum := sha256.Sum256(data)
	return base64.URLEncoding.EncodeToString(sum[:8])
}

// CheckFingerprint refuses a change that was made against another value than the present one.
// Clients decode a fingerprint and encode it again, in either alphabet.
func CheckFingerprint(field, given, present string) error {
	if plain := strings.NewReplacer("+", "-", "/", "_", "=", ""); plain.Replace(given) == plain.Replace(present) {
		return nil
	}
	const why = "The %s is missing, or the resource has changed since it was read. Read it again, and repeat the change."
	refusal := problem.As(problem.New(problem.KindStale, why, field))
	refusal.Field, refusal.Value = field, problem.Clip(given)
	return refusal
}

// Patched returns a wire value with a request's body merged into it, as RFC 7396 has it: objects merge, lists
// are replaced, and a null clears.
func Patched[T any](v Version, old *T, patch []byte) (*T, error) {
	// The patch is read by itself first, so that it is held to the version's fields, and to the limits.
	if err := v.DecodeLimited(patch, "resource", nil, new(T)); err != nil {
		return nil, err
	}
	document, err := json.Marshal(old)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(patch)) > 0 {
		if document, err = jsonpatch.MergePatch(document, patch); err != nil {
			return nil, problem.New(problem.KindMalformed, "Invalid JSON payload received. %s.", problem.Clip(err.Error()))
		}
	}
	next := new(T)
	return next, Saved.DecodeLimited(document, "resource", nil, next)
}

// Differing returns the first of the named top-level fields in which two wire values differ, or "".
func Differing[T any](a, b *T, names ...string) string {
	for _, name := range names {
		index := fieldsOf(reflect.TypeFor[T]())[name].index
		if !reflect.DeepEqual(reflect.ValueOf(a).Elem().Field(index).Interface(), reflect.ValueOf(b).Elem().Field(index).Interface()) {
			return name
		}
	}
	return ""
}
