package inventory

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
)

// GKE's labels for where a node stands.
const (
	BlockLabel    = "cloud.google.com/gce-topology-block"
	SubBlockLabel = "cloud.google.com/gce-topology-subblock"
)

var usualLabels = map[string]string{
	"zone": "topology.kubernetes.io/zone", "machine_type": "node.kubernetes.io/instance-type", "block": BlockLabel, "sub_block": SubBlockLabel,
}

type node struct {
	Kind     string
	Metadata struct {
		Name   string
		Labels map[string]string
	}
}

// readNodes reads what 'kubectl get nodes -o json' prints.
func (f *File) readNodes(data []byte, o Options) error {
	var whole struct {
		node
		Items []json.RawMessage
	}
	line, counted := 1, 0
	lineAt := func(offset int) int {
		line, counted = line+bytes.Count(data[counted:offset], []byte{'\n'}), offset
		return line
	}
	if err := json.Unmarshal(data, &whole); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return fmt.Errorf("line %d: %w", lineAt(int(syntax.Offset)), err)
		}
		return fmt.Errorf("line 1: this is not what 'kubectl get nodes -o json' prints: %w", err)
	}
	if whole.Items == nil {
		whole.Items = []json.RawMessage{bytes.TrimSpace(data)}
	}
	labels := maps.Clone(usualLabels)
	maps.Copy(labels, o.Names)
	var unplaced []string
	for _, item := range whole.Items {
		var n node
		err, line := json.Unmarshal(item, &n), lineAt(counted+bytes.Index(data[counted:], item))
		if err != nil || cmp.Or(n.Kind, "Node") != "Node" || n.Metadata.Name == "" {
			return fmt.Errorf("line %d: this is not a node as 'kubectl get nodes -o json' prints one", line)
		}
		label := func(field string) string { return n.Metadata.Labels[labels[field]] }
		g := Group{
			Hosts: cmp.Or(label("host"), n.Metadata.Name), Zone: label("zone"), Cluster: label("cluster"), Block: label("block"), SubBlock: label("sub_block"),
			MachineType: label("machine_type"), BlockUnnamed: label("block") == "", Line: line,
		}
		if g.SubBlock == "" {
			unplaced = append(unplaced, g.Hosts)
		} else {
			f.Groups = append(f.Groups, g)
		}
	}
	f.skipped(unplaced, "which has no label "+labels["sub_block"]+"; --labels sub_block=NAME names another")
	return nil
}
