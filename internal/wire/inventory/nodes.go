package inventory

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/core/catalog"
)

// GKE's labels for where a node stands.
const (
	BlockLabel    = "cloud.google.com/gce-topology-block"
	SubBlockLabel = "cloud.google.com/gce-topology-subblock"
)

var usualLabels = map[string]string{
	"zone": "topology.kubernetes.io/zone", "machine_type": "node.kubernetes.io/instance-type", "block": BlockLabel, "sub_block": SubBlockLabel,
	"gpus": "nvidia.com/gpu.count",
}

type node struct {
	Kind     string
	Metadata struct {
		Name   string
		Labels map[string]string
	}
	Status struct{ Capacity map[string]json.RawMessage }
}

// GPUResources are the common vendors' names for whole GPUs.
var GPUResources = []string{"nvidia.com/gpu", "amd.com/gpu", "gpu.intel.com/i915", "gpu.intel.com/xe", "habana.ai/gaudi"}

// GPUModel returns a node's, from GKE's, NVIDIA's or AMD's label.
func GPUModel(labels map[string]string) string {
	model := cmp.Or(labels["cloud.google.com/gke-accelerator"], labels["nvidia.com/gpu.product"], labels["amd.com/gpu.product-name"])
	return strings.TrimPrefix(strings.ToLower(model), "nvidia-")
}

// Kubernetes' own parser is not used, since berthtest's users would have to import it.
var (
	quantity = regexp.MustCompile(`^"?([\d.]+(?:e\d+)?)(m|[kMGT]|[KMGT]i)?"?$`)
	units    = map[string]float64{
		"": 1, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40,
	}
)

// amount returns how much the node has of a resource.
func (n node) amount(name string) (int64, error) {
	raw := n.Status.Capacity[name]
	if raw == nil {
		return 0, nil
	}
	if m := quantity.FindSubmatch(raw); m != nil {
		if number, err := strconv.ParseFloat(string(m[1]), 64); err == nil {
			return int64(min(number*units[string(m[2])], 1<<53)), nil
		}
	}
	return 0, fmt.Errorf("node %.80s has %.40s of %s, which is not a quantity", n.Metadata.Name, raw, name)
}

func (n node) hardware(labels map[string]string) (*catalog.Hardware, error) {
	cpus, errCPUs := n.amount("cpu")
	memory, errMemory := n.amount("memory")
	h := &catalog.Hardware{GPU: cmp.Or(n.Metadata.Labels[labels["gpu"]], GPUModel(n.Metadata.Labels)), CPUs: int(cpus), MemoryMB: int(memory >> 20)}
	for _, name := range GPUResources {
		gpus, err := n.amount(name)
		if err != nil {
			return nil, err
		}
		h.GPUs += int(gpus)
	}
	// A node that hands its GPUs out by claims, or in parts, has only a label for them.
	if gpus, err := strconv.Atoi(n.Metadata.Labels[labels["gpus"]]); err == nil && h.GPUs == 0 {
		h.GPUs = gpus
	}
	return h, cmp.Or(errCPUs, errMemory)
}

// readNodes reads what 'kubectl get nodes -o json' prints.
func (f *File) readNodes(data []byte, o Options) error {
	var whole struct {
		node
		Items []json.RawMessage
		Meta  struct{ Slurm json.RawMessage }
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
	if whole.Meta.Slurm != nil {
		return errors.New("line 1: this is what a Slurm command prints with --json; " + showNodesAdvice + " without it")
	}
	if whole.Items == nil {
		whole.Items = []json.RawMessage{bytes.TrimSpace(data)}
	}
	labels := maps.Clone(usualLabels)
	maps.Copy(labels, o.Names)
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
		if g.Hardware, err = n.hardware(labels); err != nil {
			return atLine(line, err)
		}
		if g.Hardware.GPUs == 0 && mayHaveGPUs(n, g) {
			g.Hardware = nil
		}
		f.Groups = append(f.Groups, g)
	}
	return nil
}

// mayHaveGPUs reports whether a node that shows no GPUs is a host all the same: its driver may be down, or the file may hold only labels.
func mayHaveGPUs(n node, g Group) bool {
	if n.Status.Capacity == nil {
		return g.SubBlock != "" || g.MachineType != ""
	}
	m := catalog.BuiltIn().Type(g.MachineType)
	return m != nil && m.GPUs > 0
}
