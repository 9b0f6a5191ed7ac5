package inventory

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/wire/gres"
)

const (
	connectAdvice   = "for a live cluster run 'berth connect slurm'"
	showNodesAdvice = connectAdvice + ", or else import the output of 'scontrol show nodes'"
)

// otherShown holds what 'scontrol show' is asked for, by how its output starts. None says which nodes have GPUs.
var otherShown = map[string]string{
	"Configuration data as of": "config", "PartitionName=": "partition", "ReservationName=": "reservation", "JobId=": "job",
}

// A slurm.conf may start with a partition too, but only scontrol follows it with these settings in this order.
var startsAsOtherShown = regexp.MustCompile(preamble +
	`(?:(Configuration data as of|ReservationName=|JobId=)|(PartitionName=)\S+\s+AllowGroups=\S+ (?:Allow|Deny)Accounts=\S+ (?:Allow|Deny)Qos=\S+\s+AllocNodes=)`)

func refuseOtherShown(data []byte) error {
	m := startsAsOtherShown.FindSubmatch(data)
	const why = "line 1: this is the output of 'scontrol show %s', which does not describe nodes; %s"
	return fmt.Errorf(why, otherShown[string(m[1])+string(m[2])], showNodesAdvice)
}

var nodeList = regexp.MustCompile(`^[\w.,\[\]-]+$`)

// addSlurmNodes adds nodes by what Slurm says of their generic resources, CPUs and megabytes of memory.
func (f *File) addSlurmNodes(line int, hosts, resources, cpus, memory string) error {
	// Nodes with no GPUs are skipped unchecked, so a name that swallowed its line's Gres would go unnoticed.
	if !nodeList.MatchString(hosts) {
		return fmt.Errorf("%.80q is not a node's name or a list such as gpu[01-16]", hosts)
	}
	var h catalog.Hardware
	var errGPUs, errCPUs, errMemory error
	h.GPU, h.GPUs, errGPUs = gres.OfNode(resources)
	h.CPUs, errCPUs = wholeNumber("CPUs", cpus)
	h.MemoryMB, errMemory = wholeNumber("memory", memory)
	f.Groups = append(f.Groups, Group{Hosts: hosts, Hardware: &h, Line: line})
	return cmp.Or(errGPUs, errCPUs, errMemory)
}

// wholeNumber takes empty text for zero.
func wholeNumber(what, text string) (int, error) {
	n, err := strconv.ParseUint(cmp.Or(text, "0"), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%.40q, given for %s, is not a whole number", text, what)
	}
	return int(n), nil
}

// startsNode matches a node's first line, also in a paste that is indented, but not a reason that starts with a node's name.
var startsNode = regexp.MustCompile(`^(?:NodeName=|\s+NodeName=.* CoresPerSocket=)`)

// readShownNodes reads what 'scontrol show nodes' prints, with or without --oneliner.
func (f *File) readShownNodes(data []byte) error {
	var node map[string]string
	line, first := 0, 0
	finish := func() error {
		if node == nil {
			return nil
		}
		if node["CPUTot"] == "" || node["RealMemory"] == "" {
			return fmt.Errorf("line %d: node %.80s is cut short; save all the output of 'scontrol show nodes'", first, node["NodeName"])
		}
		return atLine(first, f.addSlurmNodes(first, node["NodeName"], node["Gres"], node["CPUTot"], node["RealMemory"]))
	}
	for text := range strings.Lines(string(data)) {
		if line++; startsNode.MatchString(text) {
			if err := finish(); err != nil {
				return err
			}
			node, first = map[string]string{}, line
		}
		for word := range strings.FieldsSeq(text) {
			// The first counts, since a reason or a comment, which come last, may hold anything.
			key, value, _ := strings.Cut(word, "=")
			if _, seen := node[key]; node != nil && !seen {
				node[key] = value
			}
		}
	}
	return finish()
}
