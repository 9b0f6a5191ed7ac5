package console

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/filter"
)

func columnKey(heading string) string { return strings.ReplaceAll(strings.ToLower(heading), " ", "_") }

// browse filters, sorts and pages a table as the URL says. A filter's keys are the headings, such as in_use.
func (c *call) browse(t *table) section {
	return browseItems(c, t, t.Rows, func(row []cell) []cell { return row })
}

// browseItems is browse for a table that may be long. A row is many times the size of its item, so it keeps only the page's.
func browseItems[T any](c *call, t *table, items []T, row func(T) []cell) section {
	search, order := c.r.FormValue("filter"), c.r.FormValue("sort")
	t.Filter, t.Keep = &search, c.r.URL.Query()
	t.Keep.Del("filter")
	t.Keep.Del("page")
	if search != "" {
		items = matching(c, t, items, row)
	}
	key, descending := strings.CutPrefix(order, "-")
	if by := slices.IndexFunc(t.Headings, func(h heading) bool { return columnKey(h.Text) == key }); by >= 0 {
		t.Headings[by].Order = either(descending, "descending", "ascending")
		sortByText(items, descending, func(item T) string { return row(item)[by].Text })
	}
	for i, h := range t.Headings {
		t.Headings[i].URL = c.with("sort", either(h.Order == "ascending", "-", "")+columnKey(h.Text), "page", "")
	}
	from, to, pages := c.paged("page", len(items), rowsPerPage)
	t.Rows = nil
	for _, item := range items[from:to] {
		t.add(row(item)...)
	}
	return section{Table: t, Pager: pages}
}

// matching returns the items whose rows the table's filter wants, and has the table say why if there are none.
func matching[T any](c *call, t *table, items []T, row func(T) []cell) []T {
	meter := filter.NewMeter(c.r.Context())
	wanted, err := meter.ParseGcloud(*t.Filter)
	if err != nil {
		t.Empty = "The filter cannot be read: " + err.Error() + "."
		return nil
	}
	if len(items) > 0 {
		t.Empty = "Nothing matches the filter. Try a word, or a column and a value, such as count>8."
	}
	var found []T
	for _, item := range items {
		cells := row(item)
		if wanted(func(path []string) []filter.Value { return t.valuesAt(path, cells) }) {
			found = append(found, item)
		}
		if err := meter.Err(); err != nil {
			t.Empty = "The filter was stopped: " + err.Error() + "."
			return nil
		}
	}
	return found
}

// valuesAt returns the cell of the column that a filter's path names or, if it names none, every cell.
func (t *table) valuesAt(path []string, row []cell) (values []filter.Value) {
	for i, cell := range row {
		if len(path) == 0 || columnKey(t.Headings[i].Text) == strings.ToLower(path[0]) {
			values = append(values, filter.Value{Text: cell.Text})
		}
	}
	return values
}

func sortByText[T any](items []T, descending bool, textOf func(T) string) {
	type keyed struct {
		item T
		text string
	}
	all := make([]keyed, len(items))
	for i, item := range items {
		all[i] = keyed{item, textOf(item)}
	}
	direction := either(descending, -1, 1)
	slices.SortStableFunc(all, func(a, b keyed) int { return filter.Compare(a.text, b.text) * direction })
	for i := range all {
		items[i] = all[i].item
	}
}
