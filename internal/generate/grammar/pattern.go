package grammar

import (
	"errors"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// anchoring says how much of a text a pattern must match.
type anchoring bool

const (
	wholeText anchoring = true
	anyPart   anchoring = false
)

// compilePattern returns the automaton of the texts that match a regular expression of ECMA-262.
func compilePattern(pattern string, anchors anchoring, work *budget) *automaton {
	tree := parsePattern(pattern, work)
	parts := []*syntax.Regexp{{Op: syntax.OpStar, Sub: []*syntax.Regexp{{Op: syntax.OpAnyChar}}}, tree}
	if anchors == wholeText {
		parts = []*syntax.Regexp{tree, {Op: syntax.OpEndText}}
	}
	tree = &syntax.Regexp{Op: syntax.OpConcat, Sub: parts}
	work.spend(instructionCost * expandedSize(tree))
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		refuse("%v", err)
	}
	return determinize(program, tree.CapNames(), work)
}

// instructionCost is in steps of the budget. It bounds a program to 40,000 instructions.
const instructionCost = 50

func parsePattern(pattern string, work *budget) *syntax.Regexp {
	if len(pattern) > maxPatternBytes {
		refuse("the pattern has %d bytes, over the limit of %d", len(pattern), maxPatternBytes)
	}
	if !utf8.ValidString(pattern) {
		refuse("the pattern is not UTF-8")
	}
	tree, err := syntax.Parse(translatePattern(pattern, work), syntax.Perl)
	fault, isFault := errors.AsType[*syntax.Error](err)
	switch {
	case !isFault:
	case fault.Code == syntax.ErrInvalidRepeatSize:
		refuse("the repeat %.40s is not valid, or is over the limit of %d", fault.Expr, maxRepeat)
	case strings.HasPrefix(strings.ToLower(fault.Expr), `\p`):
		refuse("the Unicode property %.60s cannot be enforced", fault.Expr)
	default:
		refuse("the pattern is not valid: %s", fault.Code)
	}
	return tree
}

// expandedSize is about how many instructions a pattern has once its repeats are written out.
func expandedSize(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += expandedSize(sub)
	}
	if tree.Op == syntax.OpRepeat {
		size *= max(tree.Min, tree.Max, 1)
	}
	return min(size, maxCompileSteps)
}

// characterSets returns the sets that a program's instructions match, each only once.
func characterSets(program *syntax.Prog, work *budget) []charset {
	var sets []charset
	seen := map[*rune]bool{} // the copies of a repeat share their characters
	for _, inst := range program.Inst {
		if len(inst.Rune) == 0 || seen[&inst.Rune[0]] {
			continue
		}
		seen[&inst.Rune[0]] = true
		work.spend(len(inst.Rune))
		if len(inst.Rune) > 1 {
			sets = append(sets, inst.Rune)
			continue
		}
		r := inst.Rune[0]
		sets = append(sets, charset{r, r})
		ignoresCase := syntax.Flags(inst.Arg)&syntax.FoldCase != 0
		for other := unicode.SimpleFold(r); ignoresCase && other != r; other = unicode.SimpleFold(other) {
			sets = append(sets, charset{other, other})
		}
	}
	slices.SortFunc(sets, slices.Compare)
	return slices.CompactFunc(sets, slices.Equal)
}
