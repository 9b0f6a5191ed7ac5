package filter

import (
	"regexp"
	"slices"
	"strings"
)

// ParseGcloud is Meter.ParseGcloud with no bound on the work of matching, for a filter that runs on its author's own machine.
func ParseGcloud(text string) (Filter, error) { return unlimited().ParseGcloud(text) }

// ParseGcloud reads a filter as gcloud's --filter takes it. The logic is the API's, but
// the terms differ: ':' finds a substring and '=' the whole value, both in any case;
// '~' and '!~' search for a regular expression; a value may be a list in parentheses;
// and a bare word is sought in every field, which a Lookup gives for an empty path.
func (m *Meter) ParseGcloud(text string) (Filter, error) {
	return m.parse(text, func(p *parser) (Filter, error) {
		start := p.rest
		path, op, err := p.fieldAndOperator("<=", ">=", "!=", "!~", "=", "<", ">", ":", "~")
		if err != nil {
			p.rest, op = start, ":"
		}
		operands, err := p.operands(strings.HasSuffix(op, "~"))
		if err != nil {
			return nil, err
		}
		choices := make([]Filter, len(operands))
		for i, operand := range operands {
			if choices[i], err = p.gcloudTerm(path, strings.TrimPrefix(op, "!"), operand); err != nil {
				return nil, err
			}
		}
		if op[0] == '!' {
			return not(oneOf(choices)), nil
		}
		return oneOf(choices), nil
	})
}

func (p *parser) operands(pattern bool) (operands []string, err error) {
	if p.atEnd(); pattern && p.rest != "" && !strings.ContainsRune(`"'`, rune(p.rest[0])) {
		n := patternEnd(p.rest[:strings.IndexAny(p.rest+" ", spaces)])
		operands, p.rest = []string{p.rest[:n]}, p.rest[n:]
		return operands, nil
	}
	if !p.take("(") {
		operand, err := p.operand(pattern)
		return []string{operand}, err
	}
	for !p.take(")") {
		if p.take(",") || p.keyword("OR") {
			continue
		}
		quoted := p.rest != "" && strings.ContainsRune(`"'`, rune(p.rest[0]))
		operand, err := p.operand(false)
		switch {
		case err != nil:
			return nil, err
		case quoted:
			operands = append(operands, operand)
		default:
			operands = slices.AppendSeq(operands, strings.FieldsFuncSeq(operand, func(r rune) bool { return r == ',' }))
		}
	}
	return operands, nil
}

func (p *parser) gcloudTerm(path []string, op, operand string) (Filter, error) {
	pattern := operand
	switch {
	case op == "=":
		return p.some(path, operand, func(v Value) bool { return strings.EqualFold(v.Text, operand) || Compare(v.Text, operand) == 0 }), nil
	case op == ":" && strings.Contains(operand, "*"):
		pattern = "(?is)^" + glob(operand) + "$"
	case op == ":":
		pattern = "(?i)" + regexp.QuoteMeta(operand)
	case op != "~":
		return p.ordering(path, op, operand), nil
	}
	return p.matching(path, pattern, anyPart)
}
