package grammar

import (
	"slices"
	"unicode"
	"unicode/utf8"
)

// An alphabet gives one symbol to all the characters that an automaton does not tell apart.
type alphabet struct {
	// Unicode is cut into intervals, each with its first character and its symbol.
	starts  []rune
	symbols []int32
	// classes holds the characters of each symbol.
	classes []charset
	ascii   [utf8.RuneSelf]int32
}

// newAlphabet returns the smallest in which each of some sets is a union of symbols. Surrogates,
// which UTF-8 cannot spell, have one of their own.
func newAlphabet(sets []charset, work *budget) *alphabet {
	sets = append(slices.Clip(sets), surrogates)
	a := &alphabet{starts: []rune{0}}
	for _, set := range sets {
		work.spend(len(set))
		for i := 0; i < len(set); i += 2 {
			a.starts = append(a.starts, set[i], set[i+1]+1)
		}
	}
	slices.Sort(a.starts)
	a.starts = slices.Compact(a.starts)
	a.starts = slices.DeleteFunc(a.starts, func(r rune) bool { return r > unicode.MaxRune })

	symbolOfGroup := map[int]int32{}
	for i, group := range a.groupIntervals(sets, work) {
		symbol, known := symbolOfGroup[group]
		if !known {
			symbol = int32(len(a.classes))
			symbolOfGroup[group] = symbol
			a.classes = append(a.classes, nil)
		}
		last := unicode.MaxRune
		if i+1 < len(a.starts) {
			last = a.starts[i+1] - 1
		}
		a.symbols = append(a.symbols, symbol)
		a.classes[symbol] = append(a.classes[symbol], a.starts[i], last)
	}
	for r := range a.ascii {
		a.ascii[r] = a.symbols[a.interval(rune(r))]
	}
	return a
}

// groupIntervals numbers the intervals, so that two have one number if they are in the same sets.
func (a *alphabet) groupIntervals(sets []charset, work *budget) []int {
	groups := make([]int, len(a.starts))
	lastGroup := 0
	splitOff := map[int]int{}
	for _, set := range sets {
		clear(splitOff)
		for pair := range slices.Chunk(set, 2) {
			first, last := a.interval(pair[0]), a.interval(pair[1])
			work.spend(1 + last - first)
			for i := first; i <= last; i++ {
				if splitOff[groups[i]] == 0 {
					lastGroup++
					splitOff[groups[i]] = lastGroup
				}
				groups[i] = splitOff[groups[i]]
			}
		}
	}
	return groups
}

func (a *alphabet) interval(r rune) int {
	i, isStart := slices.BinarySearch(a.starts, r)
	if isStart {
		return i
	}
	return i - 1
}

func (a *alphabet) symbol(r rune) int32 {
	if r < utf8.RuneSelf {
		return a.ascii[r]
	}
	return a.symbols[a.interval(r)]
}

// symbolsOf returns the symbols of the characters in a set.
func (a *alphabet) symbolsOf(set charset) []int32 {
	var found []int32
	for symbol, class := range a.classes {
		if class.overlaps(set) {
			found = append(found, int32(symbol))
		}
	}
	return found
}
