package inventory

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"
)

const csvHeader = "host,zone,cluster,block,sub_block,machine_type"

// headerWithin is how many rows, titles and notes among them, may stand above the header.
const headerWithin = 100

// columns maps a heading, reduced to its lower-case letters, to the column that it means.
var columns = map[string]string{
	"host": "host", "hosts": "host", "hostname": "host", "zone": "zone", "cluster": "cluster", "block": "block",
	"subblock": "sub_block", "machinetype": "machine_type",
}

// readCSV reads a fleet as spreadsheets save it: with commas, semicolons, tabs or
// bars, headings in any case and order, other columns, a title and empty rows.
func (f *File) readCSV(data []byte, o Options) error {
	var best *sheet
	for _, separator := range ",;\t|" {
		if s := findHeader(data, separator, o.headings()); best == nil || len(s.at) > len(best.at) {
			best = s
		}
	}
	if err := best.checkHeader(o); err != nil {
		return err
	}
	return best.read(f)
}

func reduce(heading string) string {
	return strings.ToLower(strings.Join(strings.FieldsFunc(heading, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), ""))
}

// headings returns the columns that each reduced heading means. One heading may be mapped to several.
func (o Options) headings() map[string][]string {
	all := map[string][]string{}
	for heading, column := range columns {
		if _, mapped := o.Names[column]; !mapped {
			all[heading] = []string{column}
		}
	}
	for column, heading := range o.Names {
		if heading != "" {
			all[reduce(heading)] = append(all[reduce(heading)], column)
		}
	}
	return all
}

// sheet is a file that has been read as far as its header.
type sheet struct {
	*csv.Reader
	header []string
	line   int
	at     map[string]int // by column
	twice  string
}

func newReader(data []byte, separator rune) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(data))
	r.Comma, r.FieldsPerRecord, r.LazyQuotes, r.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return r
}

// findHeader takes for the header the first row with the most known headings.
func findHeader(data []byte, separator rune, headings map[string][]string) *sheet {
	best, rows := &sheet{Reader: newReader(data, separator), line: 1}, 0
	r := newReader(data, separator)
	for n := 1; n <= headerWithin; n++ {
		row, err := r.Read()
		if err != nil {
			break
		}
		at, twice := map[string]int{}, ""
		for i, cell := range row {
			for _, column := range headings[reduce(cell)] {
				if _, seen := at[column]; seen {
					twice = column
				}
				at[column] = i
			}
		}
		if len(at) > len(best.at) {
			best.header, best.at, best.twice, rows = row, at, twice, n
			best.line, _ = r.FieldPos(0)
		}
	}
	for range rows {
		_, _ = best.Read() // these rows have just been read without error
	}
	return best
}

func (s *sheet) checkHeader(o Options) error {
	const want = csvHeader + ", and --columns maps other headings to them"
	for _, column := range slices.Sorted(maps.Keys(o.Names)) {
		if _, ok := s.at[column]; !ok && o.Names[column] != "" {
			return fmt.Errorf("line %d: no column is headed %.80q, which --columns gives for %s", s.line, o.Names[column], column)
		}
	}
	switch {
	case len(s.at) == 0:
		return fmt.Errorf("line 1: there is no header; a fleet CSV has the columns %s", want)
	case s.twice != "":
		return fmt.Errorf("line %d: two columns are headed %s", s.line, s.twice)
	}
	for _, need := range [][3]string{
		{"host"}, {"block"}, {"sub_block"},
		{"zone", o.Zone, "; or give --zone"}, {"machine_type", o.MachineType, "; or give --machine-type"},
	} {
		if _, ok := s.at[need[0]]; !ok && need[1] == "" {
			return fmt.Errorf("line %d: the header has no %s column; a fleet CSV has the columns %s%s", s.line, need[0], want, need[2])
		}
	}
	return nil
}

func (s *sheet) read(f *File) error {
	var inactive []string
	for {
		row, err := s.Read()
		if errors.Is(err, io.EOF) {
			f.skipped(inactive, "whose status is not active, offline or failed")
			return nil
		}
		if err != nil {
			return err
		}
		line, _ := s.FieldPos(0)
		if slices.ContainsFunc(row[min(len(row), len(s.header)):], func(cell string) bool { return strings.TrimSpace(cell) != "" }) {
			return fmt.Errorf("line %d: the row has more cells than the header; a host list that holds %q needs quotes around it", line, s.Comma)
		}
		// An unclosed quote would silently swallow the rows that follow.
		if slices.ContainsFunc(row, func(cell string) bool {
			return strings.Contains(cell, "\n") && strings.Count(cell, string(s.Comma)) >= len(s.at)-1
		}) {
			return fmt.Errorf("line %d: a quoted cell runs on into other rows; a closing quote may be missing", line)
		}
		cell := func(column string) string {
			if i, ok := s.at[column]; ok && i < len(row) {
				text := strings.TrimSpace(row[i])
				if formula.MatchString(text) {
					return strings.TrimPrefix(text, "'")
				}
				return text
			}
			return ""
		}
		g := Group{
			Hosts: cell("host"), Zone: cell("zone"), Cluster: cell("cluster"), Block: cell("block"),
			SubBlock: cell("sub_block"), MachineType: cell("machine_type"),
		}
		if g == (Group{}) || slices.Equal(row, s.header) {
			continue
		}
		// The hosts that a fleet has include those that are out of order.
		if _, ok := s.at["status"]; ok && !slices.Contains([]string{"active", "offline", "failed"}, strings.ToLower(cell("status"))) {
			inactive = append(inactive, g.Hosts)
			continue
		}
		if _, ok := s.at["cluster"]; ok && g.Cluster == "" && len(f.Groups) > 0 && f.Groups[len(f.Groups)-1].Cluster != "" && g.Block != "" {
			return fmt.Errorf("line %d: the cluster is empty, though the row above has one", line)
		}
		g.Line = line
		f.Groups = append(f.Groups, g)
	}
}
