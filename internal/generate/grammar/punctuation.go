package grammar

import (
	"maps"
	"slices"
	"strings"
)

var (
	openBrace, closeBrace     = newLiterals("{"), newLiterals("}")
	openBracket, closeBracket = newLiterals("["), newLiterals("]")
	comma                     = newLiterals(",")
	colons                    = []*literals{newLiterals(":"), newLiterals(": ")}
)

// gaps has a lexeme for each white space that may follow an opening or a comma, or come before a
// closing. That is nothing, a space, or a line break and an indent.
var gaps = func() map[string]*literals {
	all := map[string]*literals{"": newLiterals(""), " ": newLiterals(" ")}
	for _, unit := range []string{" ", "\t"} {
		for n := range maxIndent + 1 {
			gap := "\n" + strings.Repeat(unit, n)
			all[gap] = newLiterals(gap)
		}
	}
	return all
}()

var anyGap = newLiterals(slices.Collect(maps.Keys(gaps))...)
