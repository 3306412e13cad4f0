package grammar

import (
	"regexp/syntax"
	"slices"
)

// A determinizer turns a program of regexp/syntax into an automaton. Without lookaheads this is
// the subset construction, where a state is a set of instructions. A lookahead asks that two things
// hold of the rest of the text, so here a state is a Boolean formula of such sets. A transition takes
// the formula's derivative: what must hold of the text after one more character.
type determinizer struct {
	program *syntax.Prog
	// groups has the name of each group. Only lookaheads are groups.
	groups   []string
	formulas []formula
	numbers  map[string]int32
	work     *budget

	// context is what holds between the last character and the one being read, which is -1 at the end.
	context   syntax.EmptyOp
	character rune
	// visitedIn has the last search that met each instruction.
	visitedIn []int
	searches  int
	// entered lists the lookaheads that are being followed.
	entered []int32
	key     []byte
}

type formula struct {
	operator operator
	operands []int32
}

type operator int32

const (
	matchFrom operator = iota // the program matches from one of the operands, which are instructions
	or
	and
	not
)

// These are the first two formulas.
const (
	isFalse int32 = iota
	isTrue
)

var wordCharacters = charset{'0', '9', 'A', 'Z', '_', '_', 'a', 'z'}

func determinize(program *syntax.Prog, groups []string, work *budget) *automaton {
	d := &determinizer{program: program, groups: groups, numbers: map[string]int32{}, work: work}
	d.visitedIn = make([]int, len(program.Inst))
	d.intern(or, nil)
	d.intern(and, nil)

	sets := characterSets(program, work)
	looksAround := slices.ContainsFunc(program.Inst, func(inst syntax.Inst) bool {
		const ends = syntax.EmptyBeginText | syntax.EmptyEndText
		return inst.Op == syntax.InstEmptyWidth && syntax.EmptyOp(inst.Arg)&^ends != 0
	})
	if looksAround {
		sets = append(sets, wordCharacters, charset{'\n', '\n'})
	}
	type state struct {
		formula int32
		// last stands for the last character, as far as assertions can tell.
		last rune
	}
	next := func(s state, r rune) (state, bool) {
		d.context, d.character = syntax.EmptyOpContext(s.last, r), r
		s = state{d.derive(s.formula), ' '}
		if looksAround && r == '\n' {
			s.last = '\n'
		} else if looksAround && syntax.IsWordChar(r) {
			s.last = 'a'
		}
		return s, s.formula != isFalse
	}
	accepts := func(s state) bool {
		end, _ := next(s, -1)
		return end.formula == isTrue
	}
	start := state{d.intern(matchFrom, []int32{int32(program.Start)}), -1}
	return explore(newAlphabet(sets, work), start, next, accepts, work)
}

// intern gives equal formulas one number.
func (d *determinizer) intern(op operator, operands []int32) int32 {
	d.work.spend(1 + len(operands))
	slices.Sort(operands)
	operands = slices.Compact(operands)
	d.key = appendNumber(d.key[:0], int32(op))
	for _, operand := range operands {
		d.key = appendNumber(d.key, operand)
	}
	number, known := d.numbers[string(d.key)]
	if !known {
		number = int32(len(d.formulas))
		d.numbers[string(d.key)] = number
		d.formulas = append(d.formulas, formula{op, slices.Clone(operands)})
	}
	return number
}

// combine joins formulas with "or" or "and". It flattens them, so that equal states look alike.
func (d *determinizer) combine(op operator, parts ...int32) int32 {
	decisive := isTrue
	if op == and {
		decisive = isFalse
	}
	var operands []int32
	for _, part := range parts {
		switch f := d.formulas[part]; {
		case part == decisive:
			return decisive
		case f.operator == op:
			operands = append(operands, f.operands...)
		default:
			operands = append(operands, part)
		}
	}
	slices.Sort(operands)
	operands = slices.Compact(operands)
	if len(operands) == 1 {
		return operands[0]
	}
	return d.intern(op, operands)
}

func (d *determinizer) negate(f int32) int32 {
	switch f {
	case isFalse:
		return isTrue
	case isTrue:
		return isFalse
	}
	return d.intern(not, []int32{f})
}

func (d *determinizer) derive(number int32) int32 {
	f := d.formulas[number]
	d.work.spend(1)
	switch f.operator {
	case matchFrom:
		return d.advance(f.operands...)
	case not:
		return d.negate(d.derive(f.operands[0]))
	}
	parts := make([]int32, len(f.operands))
	for i, operand := range f.operands {
		parts[i] = d.derive(operand)
	}
	return d.combine(f.operator, parts...)
}

// advance returns the derivative of matching from one of some instructions.
func (d *determinizer) advance(from ...int32) int32 {
	d.searches++
	pending := append(make([]int32, 0, 32), from...)
	reached := make([]int32, 0, 32)
	var lookaheads []int32
	for i := 0; i < len(pending); i++ {
		at := pending[i]
		if d.visitedIn[at] == d.searches {
			continue
		}
		d.visitedIn[at] = d.searches
		inst := &d.program.Inst[at]
		switch inst.Op {
		case syntax.InstFail:
		case syntax.InstMatch:
			return isTrue
		case syntax.InstCapture:
			if closesGroup := inst.Arg%2 == 1; closesGroup {
				return isTrue // the search began within that lookahead
			}
			lookaheads = append(lookaheads, at)
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, int32(inst.Out), int32(inst.Arg))
		case syntax.InstNop:
			pending = append(pending, int32(inst.Out))
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^d.context == 0 {
				pending = append(pending, int32(inst.Out))
			}
		default:
			if d.character >= 0 && inst.MatchRune(d.character) {
				reached = append(reached, int32(inst.Out))
			}
		}
		d.work.spend(1)
	}
	result := isFalse
	if len(reached) > 0 {
		result = d.intern(matchFrom, reached)
	}
	for _, opening := range lookaheads {
		result = d.combine(or, result, d.advanceLookahead(opening))
	}
	return result
}

func (d *determinizer) advanceLookahead(opening int32) int32 {
	d.work.spend(len(d.entered))
	if slices.Contains(d.entered, opening) {
		return isFalse // a loop has come round without reading anything, which adds no matches
	}
	d.entered = append(d.entered, opening)
	inst := &d.program.Inst[opening]
	condition := d.advance(int32(inst.Out))
	if d.groups[inst.Arg/2] == negativeLookahead {
		condition = d.negate(condition)
	}
	rest := d.advance(d.afterGroup(opening))
	d.entered = d.entered[:len(d.entered)-1]
	return d.combine(and, condition, rest)
}

// afterGroup returns the instruction that follows a group. The compiler lays out a group in one piece.
func (d *determinizer) afterGroup(opening int32) int32 {
	closing := d.program.Inst[opening].Arg + 1
	within := d.program.Inst[opening:]
	size := slices.IndexFunc(within, func(inst syntax.Inst) bool {
		return inst.Op == syntax.InstCapture && inst.Arg == closing
	})
	d.work.spend(size / 16)
	return int32(within[size].Out)
}
