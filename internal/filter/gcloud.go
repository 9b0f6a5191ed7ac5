package filter

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// ParseGcloud reads a filter as gcloud's --filter takes it. The logic is the API's, but
// the terms differ: ':' finds a substring and '=' the whole value, both in any case;
// '~' and '!~' search for a regular expression; a value may be a list in parentheses;
// and a bare word is sought in every field, which a Lookup gives for an empty path.
func ParseGcloud(text string) (Filter, error) {
	return parse(text, func(p *parser) (Filter, error) {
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
			if choices[i], err = gcloudTerm(path, strings.TrimPrefix(op, "!"), operand); err != nil {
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

func gcloudTerm(path []string, op, operand string) (Filter, error) {
	pattern := operand
	switch {
	case op == "=":
		return some(path, func(v Value) bool { return strings.EqualFold(v.Text, operand) || Compare(v.Text, operand) == 0 }), nil
	case op == ":" && strings.Contains(operand, "*"):
		pattern = "(?is)^" + glob(operand) + "$"
	case op == ":":
		pattern = "(?i)" + regexp.QuoteMeta(operand)
	case op != "~":
		return ordering(path, op, operand), nil
	}
	re, err := regexp.Compile(cmp.Or(pattern, "^"))
	return some(path, func(v Value) bool { return re.MatchString(v.Text) }), err
}
