// Package gres owns reading GPUs, and the parts of them, from Slurm's lists of generic resources.
package gres

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Count is GPUs, and the parts into which a site may cut them.
type Count struct{ GPUs, Shards, MPS int }

// Parse reads a list of resources.
func Parse(list string) Count {
	return Count{GPUs: GPUs(list), Shards: countKind(list, "shard"), MPS: countKind(list, "mps")}
}

// GPUs returns how many a list of resources has.
func GPUs(list string) int { return countKind(list, "gpu") }

// countKind adds up one kind in a list of resources, however it is spelt: gpu:a100:4(S:0-1) on a node, gres:gpu:4 or
// gres/gpu:4 in a request, and gres/gpu=4 in an allocation, which then repeats them by type.
func countKind(list, kind string) (count int) {
	for item := range strings.SplitSeq(list, ",") {
		item, _, _ = strings.Cut(item, "(")
		item = strings.TrimPrefix(strings.TrimPrefix(item, "gres/"), "gres:")
		rest, isKind := strings.CutPrefix(item, kind)
		if !isKind || rest != "" && rest[0] != ':' && rest[0] != '=' {
			continue
		}
		digits, inThousands := strings.CutSuffix(rest[strings.LastIndexAny(rest, ":=")+1:], "K")
		n, err := strconv.ParseUint(digits, 10, 31)
		if inThousands {
			n *= 1024
		}
		switch {
		case err != nil:
			count++
		case rest[0] == '=':
			return int(n)
		default:
			count += int(n)
		}
	}
	return count
}

// gpuItem matches one of a node's GPUs, as in gpu, gpu:8, gpu:h100, gpu:h100:8 or gpu:h100:no_consume:8.
var gpuItem = regexp.MustCompile(`^(?i:gpu)(?::(\w[^:]*))??(?::no_consume)?(?::(\d+))?$`)

// sockets matches what follows an item to say where it is, as in (S:0,2-3).
var sockets = regexp.MustCompile(`\([^)]*\)?`)

// OfNode reads the GPUs in a node's Gres, such as gpu:h100:8(S:0-1),shard:64. Those of several types have no one type.
func OfNode(list string) (gpuType string, count int, err error) {
	var types []string
	for item := range strings.SplitSeq(sockets.ReplaceAllString(list, ""), ",") {
		if kind, _, _ := strings.Cut(item, ":"); !strings.EqualFold(kind, "gpu") {
			continue
		}
		m := gpuItem.FindStringSubmatch(item)
		if m == nil {
			return "", 0, fmt.Errorf("the Gres %.80q is not like gpu:8 or gpu:h100:8", item)
		}
		n, err := strconv.ParseUint(cmp.Or(m[2], "1"), 10, 16)
		if err != nil {
			return "", 0, fmt.Errorf("the Gres %.80q has more GPUs than a node can", item)
		}
		count, types = count+int(n), append(types, m[1])
	}
	if types = slices.Compact(types); len(types) == 1 {
		gpuType = types[0]
	}
	return gpuType, count, nil
}

// GPUType returns the one type of all the GPUs in a node's Gres, or "".
func GPUType(list string) string {
	gpuType, _, _ := OfNode(list)
	return gpuType
}

// AtLeast returns the larger of each kind.
func (g Count) AtLeast(other Count) Count {
	return Count{max(g.GPUs, other.GPUs), max(g.Shards, other.Shards), max(g.MPS, other.MPS)}
}
