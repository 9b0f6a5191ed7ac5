package inventory

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
)

// Options says what a file does not.
type Options struct {
	// Zone and MachineType are for a file that gives none. One that gives others is refused.
	Zone, MachineType string
	// Names holds the CSV heading or the node label of a field, where it is not the usual one. Empty ignores the field.
	Names map[string]string
	// Types holds the machine type that each of a file's own names for one stands for.
	Types map[string]string
	// Topology chooses among those in a topology.yaml.
	Topology string
}

// File is what a fleet file holds.
type File struct {
	Groups []Group
	// Notices tells what was left out.
	Notices []string
}

// ReadFile reads a fleet file of any format, and checks all that can be checked without a server.
func ReadFile(path string, o Options) (*File, error) {
	data, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return Read(data, o)
}

// A file's format shows in its first line that is not empty, a comment or a Markdown fence.
// Where the format allows no such line, its own reader says so.
const preamble = `\A(?:\s|(?:#|//|%YAML|` + "```" + `).*\n|---)*`

var (
	startsAsJSON      = regexp.MustCompile(preamble + `\{`)
	startsAsSlurm     = regexp.MustCompile(`(?i)` + preamble + `(?:(?:switchname|blockname|blocksizes|ringname|nodes|switches)\s*=|include\s+/)`)
	startsAsYAMLList  = regexp.MustCompile(preamble + `(?:\[\s*\{|-\s+["']?\w+["']?:\s)`)
	startsAsYAMLNodes = regexp.MustCompile(preamble + `apiVersion:`)
)

// Read is ReadFile for a file's text.
func Read(data []byte, o Options) (f *File, err error) {
	for _, field := range slices.Sorted(maps.Keys(o.Names)) {
		if !slices.Contains(strings.Split(csvHeader+",status", ","), field) {
			return nil, fmt.Errorf("there is no field %.40q to map; the fields are %s and status", field, csvHeader)
		}
	}
	if !bytes.ContainsRune(data, '\n') { // Excel's "CSV (Macintosh)", and old editors, end lines with a bare carriage return
		data = bytes.ReplaceAll(data, []byte{'\r'}, []byte{'\n'})
	}
	switch f = new(File); {
	case startsAsJSON.Match(data):
		err = f.readNodes(data, o)
	case startsAsSlurm.Match(data):
		err = f.readConf(data)
	case startsAsYAMLList.Match(data):
		err = f.readYAML(data, o.Topology)
	case startsAsYAMLNodes.Match(data):
		err = errors.New("line 1: this is Kubernetes YAML; save the nodes with 'kubectl get nodes -o json'")
	default:
		err = f.readCSV(data, o)
	}
	if err != nil {
		return nil, err
	}
	// A fault in the file's own structure is told before a missing flag.
	if err := f.complete(o); err != nil {
		return nil, err
	}
	if len(f.Groups) == 0 && len(f.Notices) > 0 {
		return nil, fmt.Errorf("the fleet has no hosts: %s", f.Notices[0])
	}
	_, err = Expand(f.Groups, nil)
	return f, err
}

// complete fills in each group's zone and machine type.
func (f *File) complete(o Options) error {
	types := map[string]string{}
	for name, machineType := range o.Types {
		types[strings.ToLower(name)] = machineType
	}
	for i := range f.Groups {
		g := &f.Groups[i]
		g.Zone, g.MachineType = cmp.Or(strings.ToLower(g.Zone), o.Zone), strings.ToLower(g.MachineType)
		switch g.MachineType = cmp.Or(types[g.MachineType], g.MachineType, o.MachineType); {
		case g.Zone == "" && g.MachineType == "":
			return fmt.Errorf("line %d: the file gives no zone or machine type; add --zone and --machine-type", g.Line)
		case g.Zone == "":
			return fmt.Errorf("line %d: the zone is empty; fill it in, or add --zone", g.Line)
		case g.MachineType == "":
			return fmt.Errorf("line %d: the machine type is empty; fill it in, or add --machine-type", g.Line)
		case o.Zone != "" && g.Zone != o.Zone:
			return fmt.Errorf("line %d: the zone is %.80q, but --zone is %s", g.Line, g.Zone, o.Zone)
		case o.MachineType != "" && g.MachineType != o.MachineType:
			return fmt.Errorf("line %d: the machine type is %.80q, but --machine-type is %s; --types can map one to the other", g.Line, g.MachineType, o.MachineType)
		}
	}
	return nil
}

func (f *File) skipped(hosts []string, why string) {
	if len(hosts) > 0 {
		f.Notices = append(f.Notices, fmt.Sprintf("skipped %s, %s", problem.Clip(hostlist.Compress(hosts)), why))
	}
}
