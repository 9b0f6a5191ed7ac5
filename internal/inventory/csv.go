package inventory

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Defaults gives the zone and machine type of a file that has no such column.
type Defaults struct {
	Zone, MachineType string
}

// headerWithin is how many rows, titles and notes among them, may stand above the header.
const headerWithin = 100

// columns maps a heading, reduced to its lower-case letters, to the column that it means.
var columns = map[string]string{
	"host": "host", "hosts": "host", "hostname": "host", "zone": "zone", "cluster": "cluster", "block": "block",
	"subblock": "sub_block", "machinetype": "machine_type",
}

// ReadCSV reads a fleet as spreadsheets save it: with commas, semicolons, tabs or
// bars, headings in any case and order, other columns, a title and empty rows.
func ReadCSV(r io.Reader, defaults Defaults) ([]Group, error) {
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(r, MaxFileSize+1), textunicode.BOMOverride(encoding.Nop.NewDecoder())))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", MaxFileSize>>20)
	}
	if !bytes.ContainsRune(data, '\n') { // Excel's "CSV (Macintosh)" ends lines with a bare carriage return
		data = bytes.ReplaceAll(data, []byte{'\r'}, []byte{'\n'})
	}
	var best *sheet
	for _, separator := range ",;\t|" {
		if s := findHeader(data, separator); best == nil || len(s.at) > len(best.at) {
			best = s
		}
	}
	if err := best.checkHeader(defaults); err != nil {
		return nil, err
	}
	return best.groups(defaults)
}

// ReadFile reads a fleet file, and checks all that can be checked without a server.
func ReadFile(path string, defaults Defaults) ([]Group, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	groups, err := ReadCSV(file, defaults)
	if err == nil {
		_, err = Expand(groups, nil)
	}
	return groups, err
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
func findHeader(data []byte, separator rune) *sheet {
	best, rows := &sheet{Reader: newReader(data, separator), line: 1}, 0
	r := newReader(data, separator)
	for n := 1; n <= headerWithin; n++ {
		row, err := r.Read()
		if err != nil {
			break
		}
		at, twice := map[string]int{}, ""
		for i, cell := range row {
			column := columns[strings.ToLower(strings.Join(strings.FieldsFunc(cell, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), ""))]
			if _, seen := at[column]; seen {
				twice = column
			} else if column != "" {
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

func (s *sheet) checkHeader(defaults Defaults) error {
	const want = "host,zone,cluster,block,sub_block,machine_type"
	switch {
	case len(s.at) == 0:
		return fmt.Errorf("line 1: there is no header; a fleet CSV has the columns %s", want)
	case s.twice != "":
		return fmt.Errorf("line %d: two columns are headed %s", s.line, s.twice)
	}
	for _, need := range [][3]string{
		{"host"}, {"block"}, {"sub_block"},
		{"zone", defaults.Zone, ", or give --zone"}, {"machine_type", defaults.MachineType, ", or give --machine-type"},
	} {
		if _, ok := s.at[need[0]]; !ok && need[1] == "" {
			return fmt.Errorf("line %d: the header has no %s column; a fleet CSV has the columns %s%s", s.line, need[0], want, need[2])
		}
	}
	return nil
}

func (s *sheet) groups(defaults Defaults) (groups []Group, err error) {
	for {
		row, err := s.Read()
		if errors.Is(err, io.EOF) {
			return groups, nil
		}
		if err != nil {
			return nil, err
		}
		line, _ := s.FieldPos(0)
		if slices.ContainsFunc(row[min(len(row), len(s.header)):], func(cell string) bool { return strings.TrimSpace(cell) != "" }) {
			return nil, fmt.Errorf("line %d: the row has more cells than the header; a host list that holds %q needs quotes around it", line, s.Comma)
		}
		// An unclosed quote would silently swallow the rows that follow.
		if slices.ContainsFunc(row, func(cell string) bool {
			return strings.Contains(cell, "\n") && strings.Count(cell, string(s.Comma)) >= len(s.at)-1
		}) {
			return nil, fmt.Errorf("line %d: a quoted cell runs on into other rows; a closing quote may be missing", line)
		}
		cell := func(column string) string {
			if i, ok := s.at[column]; ok && i < len(row) {
				return strings.TrimSpace(row[i])
			}
			return ""
		}
		g := Group{
			Hosts: cell("host"), Zone: strings.ToLower(cell("zone")), Cluster: cell("cluster"), Block: cell("block"),
			SubBlock: cell("sub_block"), MachineType: strings.ToLower(cell("machine_type")),
		}
		if g == (Group{}) || slices.Equal(row, s.header) {
			continue
		}
		g.Line, g.Zone, g.MachineType = line, cmp.Or(g.Zone, defaults.Zone), cmp.Or(g.MachineType, defaults.MachineType)
		switch {
		case defaults.Zone != "" && g.Zone != defaults.Zone:
			return nil, fmt.Errorf("line %d: the zone is %.80q, but --zone is %s", line, g.Zone, defaults.Zone)
		case defaults.MachineType != "" && g.MachineType != defaults.MachineType:
			return nil, fmt.Errorf("line %d: the machine type is %.80q, but --machine-type is %s", line, g.MachineType, defaults.MachineType)
		}
		if _, ok := s.at["cluster"]; ok && g.Cluster == "" && len(groups) > 0 && groups[len(groups)-1].Cluster != "" && g.Block != "" {
			return nil, fmt.Errorf("line %d: the cluster is empty, though the row above has one", line)
		}
		groups = append(groups, g)
	}
}
