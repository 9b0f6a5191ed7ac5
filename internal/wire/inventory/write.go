package inventory

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math"
	"math/bits"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
)

// Formats lists what Write can write.
var Formats = []string{"slurm-tree", "slurm-block", "slurm-yaml", "csv"}

// Write returns one zone's hosts as a file, with notices of what that cannot hold. Each group is
// one host, and they come block by block, then sub-block by sub-block.
func Write(format string, hosts []Group) (text []byte, notices []string, err error) {
	var out bytes.Buffer
	if format == "csv" {
		rows := [][]string{strings.Split(csvHeader, ",")}
		for _, h := range hosts {
			rows = append(rows, []string{h.Hosts, h.Zone, h.Cluster, h.Block, h.SubBlock, h.MachineType})
			for i, cell := range rows[len(rows)-1] {
				if formula.MatchString(cell) {
					rows[len(rows)-1][i] = "'" + cell
				}
			}
		}
		err := csv.NewWriter(&out).WriteAll(rows)
		return out.Bytes(), nil, err
	}
	l := layOut(hosts)
	switch format {
	case "slurm-tree":
		for _, s := range l.tree().Switches {
			if s.Nodes != "" {
				fmt.Fprintf(&out, "SwitchName=%s Nodes=%s\n", s.Switch, s.Nodes)
			} else {
				fmt.Fprintf(&out, "SwitchName=%s Switches=%s\n", s.Switch, s.Children)
			}
		}
	case "slurm-block":
		t := l.blocks()
		for _, b := range t.Blocks {
			fmt.Fprintf(&out, "BlockName=%s Nodes=%s\n", b.Block, b.Nodes)
		}
		fmt.Fprintf(&out, "BlockSizes=%s\n", strings.ReplaceAll(strings.Trim(fmt.Sprint(t.Sizes), "[]"), " ", ","))
	default:
		enc := yaml.NewEncoder(&out)
		enc.SetIndent(2)
		err = enc.Encode([]topology{{Name: "fabric", Default: true, Tree: l.tree()}, {Name: "racks", Block: l.blocks()}})
	}
	return out.Bytes(), l.notices, err
}

// formula matches a cell that a spreadsheet would run. An apostrophe makes it text, and reading takes that off again.
var formula = regexp.MustCompile(`^'*[-=+@]`)

// layout is the sub-blocks, blocks and clusters, under names that Slurm takes.
type layout struct {
	levels  [3][]*branch
	notices []string
}

type branch struct {
	name  string
	under []string
}

var notForSlurm = regexp.MustCompile(`[^\w.-]+`)

func layOut(hosts []Group) *layout {
	l, taken, renamed := new(layout), map[string]bool{}, []string(nil)
	found := [3]map[string]*branch{{}, {}, {}}
	for _, h := range hosts {
		child := h.Hosts
		for level, name := range []string{h.SubBlock, h.Block, h.Cluster} {
			b, known := found[level][name]
			if !known {
				// Slurm has one set of names for all levels, each of at most 64 characters.
				base := notForSlurm.ReplaceAllString(name, "_")
				b = &branch{name: fmt.Sprintf("%.64s", base)}
				for n := len(taken); taken[b.name]; n++ {
					b.name = fmt.Sprintf("%.55s_%d", base, n)
				}
				if b.name != name {
					renamed = append(renamed, fmt.Sprintf("%q is %s", name, b.name))
				}
				taken[b.name], found[level][name], l.levels[level] = true, b, append(l.levels[level], b)
			}
			if b.under, child = append(b.under, child), b.name; known {
				break
			}
		}
	}
	if renamed != nil {
		l.notices = []string{"Slurm cannot take every name as it is: " + problem.Clip(strings.Join(renamed, ", "))}
	}
	return l
}

func (l *layout) tree() *treeTopology {
	t := new(treeTopology)
	for level, branches := range l.levels {
		for _, b := range branches {
			if level == 0 {
				t.Switches = append(t.Switches, yamlElement{Switch: b.name, Nodes: hostlist.Compress(b.under)})
			} else {
				t.Switches = append(t.Switches, yamlElement{Switch: b.name, Children: hostlist.Compress(b.under)})
			}
		}
	}
	return t
}

// blocks groups racks by a second size, which can tell only of blocks that all have the same power of two of them, but for the last.
func (l *layout) blocks() *blockTopology {
	t := &blockTopology{Sizes: []int{math.MaxInt}}
	for _, rack := range l.levels[0] {
		t.Blocks, t.Sizes[0] = append(t.Blocks, yamlElement{Block: rack.name, Nodes: hostlist.Compress(rack.under)}), min(t.Sizes[0], len(rack.under))
	}
	blocks := l.levels[1]
	racks, last := len(blocks[0].under), len(blocks)-1
	powerOfTwo := racks > 1 && bits.OnesCount(uint(racks)) == 1
	uneven := slices.ContainsFunc(blocks[:last], func(b *branch) bool { return len(b.under) != racks })
	if powerOfTwo && !uneven && len(blocks[last].under) <= racks {
		t.Sizes = append(t.Sizes, racks*t.Sizes[0])
	} else if last > 0 {
		l.notices = append(l.notices, "Slurm's block sizes cannot tell which racks share a block, unless each block has 2, 4, 8 or another power of two of them")
	}
	return t
}
