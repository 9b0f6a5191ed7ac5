package output

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

func (p *Printer) print(w io.Writer, items iter.Seq[any], list bool) error {
	out := bufio.NewWriter(w)
	var err error
	switch f := p.format; f.name {
	case "json":
		err = writeJSON(out, f.project(items), list)
	case "yaml":
		err = writeYAML(out, f.project(items), list)
	case "table":
		writeTable(out, slices.Collect(f.rows(items, headings(f.columns), func(v any) string { return Safe(nested(v, false), "") })))
	case "csv":
		err = f.writeCSV(out, items)
	case "value", "get":
		for row := range f.rows(items, nil, func(v any) string { return Safe(text(v, f.attribute("delimiter", ";")), f.attribute("delimiter", "")) }) {
			fmt.Fprint(out, strings.Join(row, f.attribute("separator", "\t"))+f.attribute("terminator", "\n"))
		}
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

func (f Format) attribute(name, fallback string) string {
	if value, ok := f.attributes[name]; ok {
		return value
	}
	return fallback
}

// rows yields the heading only if there is an item to go under it.
func (f Format) rows(items iter.Seq[any], heading []string, cell func(any) string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		_, none := f.attributes["no-heading"]
		needsHeading := !none && heading != nil
		for item := range items {
			if needsHeading && !yield(heading) {
				return
			}
			needsHeading = false
			row := make([]string, len(f.columns))
			for i, c := range f.columns {
				row[i] = cell(c.value(item))
			}
			if !yield(row) {
				return
			}
		}
	}
}

// project keeps the format's keys of each item, where they were.
func (f Format) project(items iter.Seq[any]) iter.Seq[any] {
	if f.columns == nil {
		return items
	}
	return func(yield func(any) bool) {
		for item := range items {
			var projected any
			for _, c := range f.columns {
				projected = graft(projected, item, c)
			}
			if !yield(projected) {
				return
			}
		}
	}
}

// graft returns into, with the part of from that c names added to it.
func graft(into, from any, c column) any {
	if len(c.path) == 0 || from == nil {
		return c.value(from)
	}
	rest := c
	rest.path = c.path[1:]
	switch from := from.(type) {
	case map[string]any:
		child, key := member(from, c.path[0])
		object, _ := into.(map[string]any)
		if grafted := graft(object[key], child, rest); grafted != nil {
			object = maps.Collect(maps.All(object))
			object[key] = grafted
			return object
		}
	case []any:
		if !strings.HasPrefix(c.path[0], "[") {
			rest.path = c.path
		}
		old, _ := into.([]any)
		list := append(slices.Clone(old), make([]any, max(0, len(from)-len(old)))...)
		for i := range from {
			if !strings.HasPrefix(c.path[0], "[") || c.path[0] == "[]" || c.path[0] == fmt.Sprintf("[%d]", i) {
				list[i] = graft(list[i], from[i], rest)
			}
		}
		for len(list) > 0 && list[len(list)-1] == nil {
			list = list[:len(list)-1]
		}
		if len(list) > 0 {
			return list
		}
	}
	return into
}

func writeJSON(out io.Writer, items iter.Seq[any], list bool) error {
	var before, indent, ending string
	if list {
		before, indent, ending = "[\n", "  ", "[]\n"
	}
	for item := range items {
		var data strings.Builder
		enc := json.NewEncoder(&data)
		enc.SetEscapeHTML(false)
		enc.SetIndent(indent, "  ")
		if err := enc.Encode(item); err != nil {
			return err
		}
		fmt.Fprint(out, before, indent, Safe(strings.TrimSuffix(data.String(), "\n"), "\n")) // its escapes are JSON's own
		before, ending = ",\n", "\n"
		if list {
			ending = "\n]\n"
		}
	}
	fmt.Fprint(out, ending)
	return nil
}

func writeYAML(out io.Writer, items iter.Seq[any], list bool) error {
	for item := range items {
		if list {
			fmt.Fprint(out, "---\n")
		}
		var data strings.Builder
		enc := yaml.NewEncoder(&data)
		enc.SetIndent(2)
		enc.CompactSeqIndent()
		if err := enc.Encode(yamlNode(item)); err != nil {
			return err
		}
		fmt.Fprint(out, Safe(data.String(), "\n")) // yamlNode has put such text in double quotes, where these are YAML's own escapes
	}
	return nil
}

// notPlain matches strings that some YAML reader would take for another type.
var notPlain = regexp.MustCompile(`(?i)^(|~|null|true|false|yes|no|on|off|y|n|=|<<|` +
	`[-+]?\.(inf|nan)|[-+]?\.?\d[\d_.:]*(e[-+]?\d+)?|0[xob][\da-f_]+|` +
	`\d{4}-\d\d?-\d\d?([t ].*)?)$`)

func yamlNode(v any) *yaml.Node {
	switch v := v.(type) {
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	case map[string]any:
		n := &yaml.Node{Kind: yaml.MappingNode}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			n.Content = append(n.Content, yamlNode(key), yamlNode(v[key]))
		}
		return n
	case []any:
		n := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range v {
			n.Content = append(n.Content, yamlNode(item))
		}
		return n
	case string:
		n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: v}
		if strings.ContainsFunc(v, unsafe) {
			n.Style = yaml.DoubleQuotedStyle
		} else if notPlain.MatchString(v) {
			n.Style = yaml.SingleQuotedStyle
		}
		return n
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(v)}
}

func writeTable(out io.Writer, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			fmt.Fprintf(&line, "%-*s", widths[i]+2, cell)
		}
		fmt.Fprint(out, strings.TrimRight(line.String(), " ")+"\n")
	}
}

var (
	formulaStart = regexp.MustCompile(`^\s*[-=+@]`)
	plainNumber  = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
)

func (f Format) writeCSV(out io.Writer, items iter.Seq[any]) error {
	heading := headings(f.columns)
	for i := range heading {
		if f.columns[i].label == "" || f.columns[i].label == strings.ToUpper(f.columns[i].label) {
			heading[i] = strings.ToLower(heading[i])
		}
	}
	w := csv.NewWriter(out)
	w.Comma, _ = utf8.DecodeRuneInString(f.attribute("separator", ","))
	rows := f.rows(items, heading, func(v any) string {
		cell := Safe(text(v, f.attribute("delimiter", ";")), "\n")
		// A spreadsheet would run this as a formula. The apostrophe makes it text.
		if formulaStart.MatchString(cell) && !plainNumber.MatchString(cell) {
			return "'" + cell
		}
		return cell
	})
	for row := range rows {
		if err := w.Write(row); err != nil {
			return err
		}
	}
	w.Flush()
	return w.Error()
}
