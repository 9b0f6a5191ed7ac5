// Package saved owns gcloud's saved output: it reads reservations, blocks and sub-blocks
// from it, and works out the hosts that would show the same.
package saved

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

// snapshot is every resource in the files, by its path.
type snapshot struct {
	reservations map[string]filed[gce.Reservation]
	blocks       map[string]filed[gce.ReservationBlock]
	subBlocks    map[string]filed[gce.ReservationSubBlock]
}

// filed is a resource with the name of its file.
type filed[T any] struct {
	resource *T
	file     string
}

var resourcePath = regexp.MustCompile(`^projects/([^/]+)/zones/([^/]+)/reservations/([^/]+)(/reservationBlocks/[^/]+)?(/reservationSubBlocks/[^/]+)?$`)

// read takes one JSON value or several, or YAML documents.
func (s *snapshot) read(file berthv1.SavedFile) error {
	text := strings.TrimSpace(file.Text)
	next := yaml.NewDecoder(strings.NewReader(file.Text)).Decode
	if strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{") {
		dec := json.NewDecoder(strings.NewReader(file.Text))
		dec.UseNumber()
		next = dec.Decode
	}
	for n := 0; ; n++ {
		var doc any
		err := next(&doc)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return fmt.Errorf("line %d: %w", 1+strings.Count(file.Text[:min(int(syntax.Offset), len(file.Text))], "\n"), err)
		}
		switch {
		case errors.Is(err, io.EOF) && n == 0:
			return errors.New("the file is empty")
		case errors.Is(err, io.EOF):
			return nil
		case err == nil:
			err = s.add(file.Name, doc)
		}
		if err != nil {
			return err
		}
	}
}

// add takes a resource, or a list or envelope of them.
func (s *snapshot) add(file string, doc any) error {
	object, isObject := doc.(map[string]any)
	items, isList := doc.([]any)
	switch scopes, aggregated := object["items"].(map[string]any); {
	case aggregated:
		for _, scope := range slices.Sorted(maps.Keys(scopes)) {
			listed, _ := scopes[scope].(map[string]any)
			items = append(items, listed["reservations"])
		}
	case object["items"] != nil || object["resource"] != nil:
		items = []any{object["items"], object["resource"]}
	case isObject:
		return s.addResource(file, object)
	case !isList && doc != nil:
		return errors.New("this is not gcloud's output for --format=json or --format=yaml")
	}
	for _, item := range items {
		if err := s.add(file, item); err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshot) addResource(file string, object map[string]any) error {
	link, _ := object["selfLink"].(string)
	path := gce.PathOf(link)
	switch m := resourcePath.FindStringSubmatch(path); {
	case link == "":
		return fmt.Errorf("resource '%.80v' has no selfLink; save gcloud's whole output, with no projection", cmp.Or(object["name"], any("")))
	case m == nil || m[4] == "" && m[5] != "":
		return fmt.Errorf("%s is not a reservation, a block or a sub-block", problem.Clip(path))
	case m[5] != "":
		return keep(s.subBlocks, file, path, object)
	case m[4] != "":
		return keep(s.blocks, file, path, object)
	}
	return keep(s.reservations, file, path, object)
}

// keep lets a later copy of a resource stand, as when one was both listed and described.
func keep[T any](all map[string]filed[T], file, path string, object map[string]any) error {
	resource := new(T)
	doc, err := json.Marshal(object)
	// Only a reservation's fields are stored as they come. A block may list more instances than a request could.
	if _, stored := any(resource).(*gce.Reservation); stored && err == nil {
		err = gce.Saved.DecodeLimited(doc, "", nil, resource)
	} else if err == nil {
		err = gce.Saved.Decode(doc, "", resource)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", problem.Clip(path), err)
	}
	all[path] = filed[T]{resource, file}
	return nil
}

// children returns the paths of the resources by that of their parent, which must be among the parents.
func children[C, P any](all map[string]filed[C], parents map[string]filed[P], how string) (map[string][]string, error) {
	byParent := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		parent := path.Dir(path.Dir(name))
		if _, ok := parents[parent]; !ok {
			const orphan = "%s belongs to %s, which is in none of the files; add the output of 'gcloud compute %s'"
			return nil, refusal(all[name].file, fmt.Errorf(orphan, path.Base(name), parent, how))
		}
		byParent[parent] = append(byParent[parent], name)
	}
	return byParent, nil
}

func refusal(file string, err error) error {
	return problem.New(problem.KindInvalid, "%s: %v", problem.Clip(file), err)
}
