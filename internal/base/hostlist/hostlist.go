// Package hostlist owns Slurm's notation for many names, such as gpu[001-018,020],
// and the natural order of such names.
package hostlist

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxNames is the most names that one list may expand to.
const MaxNames = 1 << 20

const (
	maxNameLength = 253
	maxDigits     = 18
)

// Expand returns the names in a list. Commas or spaces part its items, and an item
// may hold several bracketed ranges. It refuses a list that is too long before
// building any of it.
func Expand(list string) ([]string, error) { return ExpandAtMost(list, MaxNames) }

// ExpandAtMost is Expand with a lower limit.
func ExpandAtMost(list string, most int) ([]string, error) {
	var items [][]segment
	total := 0
	for rest := list; ; {
		if rest = strings.TrimLeft(rest, ", \t\r\n"); rest == "" {
			break
		}
		item, count, after, err := parseItem(rest)
		if err != nil {
			return nil, err
		}
		if total += count; total > most {
			return nil, errTooMany
		}
		items, rest = append(items, item), after
	}
	names := make([]string, 0, total)
	for _, item := range items {
		names = expand(names, "", item)
	}
	return names, nil
}

var errTooMany = fmt.Errorf("the ranges expand to more than the limit of %d names", MaxNames)

// segment is literal text, then perhaps a bracket's ranges.
type segment struct {
	text   string
	ranges []span
}

type span struct {
	first, last uint64
	width       int
}

func parseItem(s string) (item []segment, count int, rest string, err error) {
	count = 1
	for length := 0; ; {
		n := strings.IndexFunc(s, func(r rune) bool { return !isNameRune(r) })
		if n < 0 {
			n = len(s)
		}
		seg, size, width := segment{text: s[:n]}, 1, 0
		s = s[n:]
		if inner, ok := strings.CutPrefix(s, "["); ok {
			if inner, s, ok = strings.Cut(inner, "]"); !ok {
				return nil, 0, "", errors.New("a '[' has no ']'")
			}
			if seg.ranges, size, width, err = parseRanges(inner); err != nil {
				return nil, 0, "", err
			}
		}
		if count *= size; count > MaxNames {
			return nil, 0, "", errTooMany
		}
		if length += n + width; length > maxNameLength {
			return nil, 0, "", fmt.Errorf("a name is longer than %d characters", maxNameLength)
		}
		item = append(item, seg)
		switch {
		case s == "" || strings.ContainsRune(", \t\r\n", rune(s[0])):
			return item, count, s, nil
		case seg.ranges == nil:
			return nil, 0, "", fmt.Errorf("a name cannot hold %q; use letters, digits, '.', '_' and '-'", []rune(s[:min(len(s), 4)])[0])
		}
	}
}

func parseRanges(s string) (ranges []span, count, width int, err error) {
	for text := range strings.SplitSeq(s, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(text), "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(from, 10, 64)
		last, err2 := strconv.ParseUint(to, 10, 64)
		switch {
		case err1 != nil || err2 != nil || max(len(from), len(to)) > maxDigits:
			return nil, 0, 0, fmt.Errorf("%.40q is not a number or a range of numbers", text)
		case last < first:
			return nil, 0, 0, fmt.Errorf("the range %s runs backwards", text)
		case last-first >= MaxNames-uint64(count):
			return nil, 0, 0, errTooMany
		}
		ranges = append(ranges, span{first, last, len(from)})
		count, width = count+int(last-first)+1, max(width, len(from), len(to))
	}
	return ranges, count, width, nil
}

func expand(names []string, prefix string, item []segment) []string {
	if len(item) == 0 {
		return append(names, prefix)
	}
	prefix += item[0].text
	if item[0].ranges == nil {
		return expand(names, prefix, item[1:])
	}
	for _, r := range item[0].ranges {
		for n := r.first; n <= r.last; n++ {
			names = expand(names, prefix+pad(n, r.width), item[1:])
		}
	}
	return names
}

func pad(n uint64, width int) string {
	digits := strconv.FormatUint(n, 10)
	return strings.Repeat("0", max(0, width-len(digits))) + digits
}

func isNameRune(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '_' || r == '-'
}

// Reserved returns what scontrol takes a name for, or "" if it takes it for a node's.
func Reserved(name string) (meaning string) {
	switch {
	case strings.EqualFold(name, "ALL"):
		return "every node"
	case strings.HasPrefix(name, "-"):
		return "an option, or a node to take away"
	}
	return ""
}

// Compress returns a short list that expands to the same set of names.
func Compress(names []string) string {
	names = slices.Compact(slices.SortedFunc(slices.Values(names), Compare))
	var items []string
	for len(names) > 0 {
		prefix, _, numbered := splitNumber(names[0])
		var ranges []string
		n := 0
		for numbered && n < len(names) {
			p, first, ok := splitNumber(names[n])
			if !ok || p != prefix {
				break
			}
			text, start := names[n][len(p):], n
			for n++; n < len(names) && names[n] == p+pad(first+uint64(n-start), len(text)); {
				n++
			}
			if n-start > 1 {
				text += "-" + names[n-1][len(p):]
			}
			ranges = append(ranges, text)
		}
		if n > 1 {
			items = append(items, prefix+"["+strings.Join(ranges, ",")+"]")
		} else {
			items = append(items, names[0])
		}
		names = names[max(1, n):]
	}
	return strings.Join(items, ",")
}

func splitNumber(name string) (prefix string, n uint64, ok bool) {
	prefix = strings.TrimRight(name, "0123456789")
	n, err := strconv.ParseUint(name[len(prefix):], 10, 64)
	return prefix, n, err == nil && n+1 < 1e18 && len(name)-len(prefix) <= maxDigits
}

// Compare orders names as people do, with rack2 before rack10.
func Compare(a, b string) int {
	for x, y := a, b; x != "" || y != ""; {
		i, j := digits(x), digits(y)
		var c int
		if i > 0 && j > 0 {
			m, n := strings.TrimLeft(x[:i], "0"), strings.TrimLeft(y[:j], "0")
			c = cmp.Or(len(m)-len(n), strings.Compare(m, n))
		} else {
			i, j = min(1, len(x)), min(1, len(y))
			c = strings.Compare(x[:i], y[:j])
		}
		if c != 0 {
			return c
		}
		x, y = x[i:], y[j:]
	}
	return strings.Compare(a, b)
}

func digits(s string) int {
	n := 0
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}
