package grammar

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"sync"
)

// An automaton is a deterministic finite automaton over characters. It starts in state 0.
type automaton struct {
	*alphabet
	// transitions has a row for each state, with a column for each symbol. Where nothing could be
	// accepted any more, it leads to dead.
	transitions []int32
	accepts     []bool
	// distance is the fewest characters from each state to one that accepts, or never.
	distance []int32
	digest   digest
}

// A digest names an automaton by its contents.
type digest [sha256.Size]byte

const (
	dead  = -1
	never = 2 * unlimited
)

var anyText = sync.OnceValue(func() *automaton {
	work := newBudget()
	stay := func(state int, _ rune) (int, bool) { return state, true }
	return explore(newAlphabet(nil, work), 0, stay, func(int) bool { return true }, work)
})

// explore makes an automaton of the states that a function can reach. It calls that with one
// character of each symbol.
func explore[State comparable](
	letters *alphabet, start State, next func(State, rune) (State, bool), accepts func(State) bool, work *budget,
) *automaton {
	a := &automaton{alphabet: letters}
	states := []State{start}
	numbers := map[State]int32{start: 0}
	latest := int32(0)
	number := func(s State) int32 {
		if s == states[latest] { // neighbouring symbols often agree
			return latest
		}
		n, known := numbers[s]
		if !known {
			n = int32(len(states))
			numbers[s] = n
			states = append(states, s)
		}
		latest = n
		return n
	}
	for i := 0; i < len(states); i++ {
		if len(states) > maxStates {
			refuse("it is too complex: its automaton is over the limit of %d states", maxStates)
		}
		work.spend(len(letters.classes))
		a.accepts = append(a.accepts, accepts(states[i]))
		for _, class := range letters.classes {
			target := int32(dead)
			reached, ok := next(states[i], class[0])
			if ok && !surrogates.has(class[0]) {
				target = number(reached)
			}
			a.transitions = append(a.transitions, target)
		}
	}
	a.trim()
	a.digest = a.hash()
	return a
}

// trim finds the distances, by a breadth-first search backwards, and cuts off the dead ends.
func (a *automaton) trim() {
	sources := make([][]int32, len(a.accepts))
	a.distance = slices.Repeat([]int32{never}, len(a.accepts))
	var queue []int32
	for state := range int32(len(a.accepts)) {
		for _, target := range a.row(state) {
			if target == dead {
				continue
			}
			known := sources[target]
			if len(known) == 0 || known[len(known)-1] != state {
				sources[target] = append(known, state)
			}
		}
		if a.accepts[state] {
			a.distance[state] = 0
			queue = append(queue, state)
		}
	}
	for i := 0; i < len(queue); i++ {
		for _, source := range sources[queue[i]] {
			if a.distance[source] == never {
				a.distance[source] = a.distance[queue[i]] + 1
				queue = append(queue, source)
			}
		}
	}
	for i, target := range a.transitions {
		if target != dead && a.distance[target] == never {
			a.transitions[i] = dead
		}
	}
}

func (a *automaton) hash() digest {
	sizes := []int32{int32(len(a.starts)), int32(len(a.accepts))}
	h := sha256.New()
	for _, part := range []any{sizes, a.starts, a.symbols, a.transitions, a.accepts} {
		_ = binary.Write(h, binary.LittleEndian, part) // a hash takes any write
	}
	return digest(h.Sum(nil))
}

func (a *automaton) isEmpty() bool { return a.distance[0] == never }

func (a *automaton) row(state int32) []int32 {
	width := len(a.classes)
	return a.transitions[int(state)*width:][:width]
}

func (a *automaton) onSymbol(state, symbol int32) int32 {
	return a.transitions[int(state)*len(a.classes)+int(symbol)]
}

func (a *automaton) onCharacter(state int32, r rune) int32 {
	if state == dead {
		return dead
	}
	return a.onSymbol(state, a.symbol(r))
}

func (a *automaton) isAccepting(state int32) bool { return state != dead && a.accepts[state] }

func (a *automaton) matches(text string) bool {
	state := int32(0)
	for _, r := range text {
		state = a.onCharacter(state, r)
	}
	return a.isAccepting(state)
}

// intersect returns the automaton of the texts that both accept.
func (a *automaton) intersect(b *automaton, work *budget) *automaton {
	switch anyText() {
	case a:
		return b
	case b:
		return a
	}
	return a.product(b, true, work)
}

// subtract returns the automaton of the texts that a accepts and b does not.
func (a *automaton) subtract(b *automaton, work *budget) *automaton { return a.product(b, false, work) }

func (a *automaton) product(b *automaton, mustBeInB bool, work *budget) *automaton {
	type pair struct{ a, b int32 }
	next := func(p pair, r rune) (pair, bool) {
		p = pair{a.onCharacter(p.a, r), b.onCharacter(p.b, r)}
		return p, p.a != dead && (p.b != dead || !mustBeInB)
	}
	accepts := func(p pair) bool { return a.accepts[p.a] && b.isAccepting(p.b) == mustBeInB }
	letters := newAlphabet(slices.Concat(a.classes, b.classes), work)
	return explore(letters, pair{}, next, accepts, work)
}

// minimize merges the states that accept the same texts, by Moore's algorithm. That takes a round
// for each character that is needed to tell two states apart.
func (a *automaton) minimize(work *budget) *automaton {
	groups := make([]int32, len(a.accepts))
	var examples []int32
	for count := -1; count != len(examples); {
		work.spend(len(a.transitions) / 2)
		count = len(examples)
		groups, examples = a.splitGroups(groups)
	}
	next := func(group int32, r rune) (int32, bool) {
		target := a.onCharacter(examples[group], r)
		if target == dead {
			return dead, false
		}
		return groups[target], true
	}
	return explore(a.alphabet, groups[0], next, func(group int32) bool { return a.accepts[examples[group]] }, work)
}

// splitGroups parts the states whose transitions lead to different groups. It returns the new
// group of each state, and a state of each new group.
func (a *automaton) splitGroups(old []int32) (groups, examples []int32) {
	bySignature := map[string]int32{}
	var signature []byte
	for state := range int32(len(old)) {
		signature = appendNumber(signature[:0], a.distance[state])
		for _, target := range a.row(state) {
			if target != dead {
				target = old[target]
			}
			signature = appendNumber(signature, target)
		}
		group, known := bySignature[string(signature)]
		if !known {
			group = int32(len(examples))
			bySignature[string(signature)] = group
			examples = append(examples, state)
		}
		groups = append(groups, group)
	}
	return groups, examples
}

// appendNumber builds the key of a map from a list of numbers.
func appendNumber(key []byte, n int32) []byte {
	return binary.LittleEndian.AppendUint32(key, uint32(n))
}
