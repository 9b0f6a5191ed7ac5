package filter

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
)

// MaxSize bounds the instructions that all of a filter's patterns compile to.
// It is above MaxLength, so that a list of names always fits.
const MaxSize = 20_000

var errTooLarge = fmt.Errorf("its patterns would compile to more than the limit of %d instructions", MaxSize)

// Some parts of a pattern cost more than their instructions. These figures bring them to the same scale.
const (
	// patternSize is for the anchors and the ends of the program.
	patternSize = 8
	// unicodeClassSize is for a class such as \pL, whose table the parser copies and sorts.
	unicodeClassSize = 200
	// foldedRangeSize is for a range beyond ASCII under (?i), which the parser folds one character at a time.
	foldedRangeSize = 4000
	// groupsPerCopy is how many capturing groups double a match's memory: each of its threads has room for all of them.
	groupsPerCopy = 16
)

var (
	unicodeClass = regexp.MustCompile(`\\[pP]`)
	foldedClass  = regexp.MustCompile(`(?s)\(\?[a-zA-Z-]*i.*\[`)
	wideRange    = regexp.MustCompile(`-(?:\\x\{|[^\x00-\x7f])`)
)

// parsingSize prices, from the text alone, what is costly even to parse.
func parsingSize(pattern string) int {
	size := unicodeClassSize * len(unicodeClass.FindAllStringIndex(pattern, -1))
	if foldedClass.MatchString(pattern) {
		size += foldedRangeSize * len(wideRange.FindAllStringIndex(pattern, -1))
	}
	return size
}

// instructions returns no fewer than a tree compiles to. It cannot overflow, since the parser refuses repeats that nest to over 1,000.
func instructions(re *syntax.Regexp) int {
	inside := 0
	for _, sub := range re.Sub {
		inside += instructions(sub)
	}
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune)
	case syntax.OpConcat:
		return inside
	case syntax.OpAlternate:
		return inside + len(re.Sub)
	case syntax.OpCapture, syntax.OpStar:
		return inside + 2
	case syntax.OpRepeat:
		if re.Max < 0 {
			return max(re.Min, 1)*inside + 2
		}
		return max(re.Max*inside+re.Max-re.Min, 1)
	default:
		return inside + 1
	}
}

// admit adds a pattern to the filter's size, and returns its instructions.
func (p *parser) admit(pattern string) (int, error) {
	if p.size += parsingSize(pattern); p.size > MaxSize {
		return 0, errTooLarge
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return 0, fmt.Errorf("%.80q is not a valid pattern (%s); to find a sign such as + or ( itself, put \\ before it", pattern, bad.Code)
	} else if err != nil {
		return 0, err
	}
	size := patternSize + instructions(tree)
	if p.size += size * (1 + tree.MaxCap()/groupsPerCopy); p.size > MaxSize {
		return 0, errTooLarge
	}
	return size, nil
}

// extent is how much of a value a pattern must match.
type extent int

const (
	anyPart extent = iota
	wholeValue
)

// matching holds if the pattern matches any value at the path.
func (p *parser) matching(path []string, pattern string, over extent) (Filter, error) {
	size, err := p.admit(pattern)
	if err != nil {
		return nil, err
	}
	if over == wholeValue {
		pattern = `^(?s:` + pattern + `)$`
	}
	// The empty group spares an anchored pattern regexp's one-pass analysis, whose time is cubic.
	re, err := regexp.Compile(`()` + pattern)
	if err != nil {
		return nil, err
	}
	return p.some(path, "", func(v Value) bool { return p.meter.match(re, size, v.Text) }), nil
}

// quickMatch is the most steps of a match that runs without a look at the context.
const quickMatch = 1 << 18

func (m *Meter) match(re *regexp.Regexp, size int, text string) bool {
	steps := int64(size) * int64(len(text)+1)
	switch {
	case !m.Spend(steps):
		return false
	case steps <= quickMatch:
		return re.MatchString(text)
	}
	return re.MatchReader(meteredText{strings.NewReader(text), m})
}

// meteredText ends early when its meter stops, which is the only way to interrupt a match.
type meteredText struct {
	text  *strings.Reader
	meter *Meter
}

func (t meteredText) ReadRune() (r rune, size int, err error) {
	if t.meter.Err() != nil {
		return 0, 0, io.EOF
	}
	return t.text.ReadRune()
}

func glob(pattern string) string { return strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") }
