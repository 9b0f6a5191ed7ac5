// Package output owns how the command line prints resources: gcloud's formats,
// projections and transforms, with users' text kept harmless.
package output

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Format is a parsed --format, such as table[no-heading](name, zone.basename()).
type Format struct {
	name       string
	attributes map[string]string
	columns    []column
}

// column is one key of a projection.
type column struct {
	// path holds field names, and indexes such as "[0]" or "[]".
	path       []string
	transforms []transform
	label      string
	sort       int
}

type transform struct {
	name string
	args []string
}

const maxFormatLength = 8192

var (
	formatPattern = regexp.MustCompile(`(?s)^\s*([a-z]*)\s*(?:\[(.*?)\])?\s*(?:\((.*)\))?\s*$`)
	stepPattern   = regexp.MustCompile(`(?s)^([-\w/]*)(?:\((.*)\)|((?:\[-?\d*\])*))$`)
	indexPattern  = regexp.MustCompile(`\[-?\d*\]`)
)

// ParseFormat reads a format.
func ParseFormat(text string) (Format, error) {
	m := formatPattern.FindStringSubmatch(text)
	if m == nil || len(text) > maxFormatLength {
		return Format{}, errors.New("write NAME[ATTRIBUTES](KEY, ...), such as table(name, zone.basename())")
	}
	f := Format{name: m[1], attributes: map[string]string{}}
	if !slices.Contains([]string{"", "json", "yaml", "table", "value", "csv", "get", "none"}, f.name) {
		return f, fmt.Errorf("there is no format %q; use json, yaml, table, value, csv or none", f.name)
	}
	for _, attribute := range split(m[2], ',') {
		name, value, _ := strings.Cut(attribute, "=")
		if !slices.Contains([]string{"no-heading", "separator", "delimiter", "terminator"}, name) {
			return f, fmt.Errorf("there is no attribute %q; use no-heading, separator, delimiter or terminator", name)
		}
		f.attributes[name] = unquote(value)
	}
	for _, key := range split(m[3], ',') {
		c, err := parseColumn(key)
		if err != nil {
			return f, err
		}
		f.columns = append(f.columns, c)
	}
	return f, nil
}

func parseColumn(text string) (c column, err error) {
	parts := split(text, ':')
	if len(parts) == 0 {
		return c, errors.New("a key is empty")
	}
	for _, step := range split(parts[0], '.') {
		switch m := stepPattern.FindStringSubmatch(step); {
		case step[0] == '"' || step[0] == '\'':
			c.path = append(c.path, unquote(step))
		case m == nil:
			return c, fmt.Errorf("cannot read %q in the key %q", step, text)
		case strings.HasSuffix(step, ")") && transforms[m[1]] == nil:
			return c, fmt.Errorf("there is no transform %s()", m[1])
		case strings.HasSuffix(step, ")"):
			c.transforms = append(c.transforms, transform{m[1], split(m[2], ',')})
		default:
			c.path = append(append(c.path, m[1]), indexPattern.FindAllString(m[3], -1)...)
		}
	}
	for _, attribute := range parts[1:] {
		switch name, value, _ := strings.Cut(attribute, "="); name {
		case "label":
			c.label = unquote(value)
		case "sort":
			if c.sort, err = strconv.Atoi(value); err != nil {
				return c, fmt.Errorf("sort=%s is not a number", value)
			}
		default:
			return c, fmt.Errorf("there is no key attribute %q; use label or sort", name)
		}
	}
	return c, nil
}

// split cuts text at each separator outside quotes and brackets, and drops empty parts.
func split(text string, separator byte) (parts []string) {
	start, depth, quote := 0, 0, byte(0)
	for i := 0; i <= len(text); i++ {
		switch {
		case i == len(text) || text[i] == separator && depth == 0 && quote == 0:
			if part := strings.TrimSpace(text[start:i]); part != "" {
				parts = append(parts, part)
			}
			start = i + 1
		case quote != 0:
			if text[i] == quote {
				quote = 0
			}
		case text[i] == '"' || text[i] == '\'':
			quote = text[i]
		case text[i] == '(' || text[i] == '[':
			depth++
		case text[i] == ')' || text[i] == ']':
			depth--
		}
	}
	return parts
}

func unquote(s string) string {
	if len(s) >= 2 && (s[0] == '"' || s[0] == '\'') && s[len(s)-1] == s[0] {
		s = s[1 : len(s)-1]
	}
	return strings.NewReplacer(`\n`, "\n", `\t`, "\t").Replace(s)
}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// headings returns each column's label, or else its last name in upper snake case,
// with as many of the names before it as tell it from an earlier column.
func headings(columns []column) []string {
	labels := make([]string, len(columns))
	for i, c := range columns {
		label := c.label
		for _, name := range slices.Backward(c.path) {
			if c.label != "" || label != "" && !slices.Contains(labels[:i], label) {
				break
			}
			if !strings.HasPrefix(name, "[") {
				label = strings.TrimSuffix(strings.ToUpper(wordStart.ReplaceAllString(name, "${1}_${2}"))+"_"+label, "_")
			}
		}
		labels[i] = label
	}
	return labels
}
