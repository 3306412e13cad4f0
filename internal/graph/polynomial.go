package graph

import (
	"slices"
	"strconv"
	"strings"
)

// maxKey bounds the size of an expression, and so the cost of its arithmetic.
const maxKey = 256

// polynomial is a sum of terms with atoms, sorted by key.
type polynomial struct {
	terms []term
	key   string
}

// term is factor times a product of atoms, sorted by key.
type term struct {
	factor int64
	atoms  []*atom
}

type function uint8

const (
	symbol function = iota
	quotient
	least
	greatest
	broadcast
)

var functionNames = [...]string{quotient: "div", least: "min", greatest: "max", broadcast: "broadcast"}

// atom is a symbol, or a function that polynomials cannot express.
type atom struct {
	function function
	args     []Dim
	key      string

	name   string
	source Source
}

// Source is the dimension that a symbol stands for.
type Source struct {
	Value *Value
	Axis  int
}

func newSymbol(name string, v *Value, axis int) Dim {
	key := "$" + strconv.FormatInt(serials.Add(1), 36)
	return (&atom{name: name, key: key, source: Source{v, axis}}).dim()
}

func (a *atom) dim() Dim { return sumOf([]term{{1, []*atom{a}}}) }

func compareAtoms(a, b *atom) int { return strings.Compare(a.key, b.key) }

func compareTerms(a, b term) int { return slices.CompareFunc(a.atoms, b.atoms, compareAtoms) }

// terms returns all the terms of d, with its number as one without atoms.
func (d Dim) terms() []term {
	var terms []term
	if d.poly != nil {
		terms = slices.Clone(d.poly.terms)
	}
	if d.n != 0 {
		terms = append(terms, term{factor: d.n})
	}
	return terms
}

// sumOf brings terms, which it reorders, into canonical form.
func sumOf(terms []term) Dim {
	slices.SortFunc(terms, compareTerms)
	var merged []term
	for _, t := range terms {
		if last := len(merged) - 1; last < 0 || compareTerms(merged[last], t) != 0 {
			merged = append(merged, t)
		} else if sum, ok := addInts(merged[last].factor, t.factor); ok {
			merged[last].factor = sum
		} else {
			return Unknown
		}
	}
	var d Dim
	if len(merged) > 0 && len(merged[0].atoms) == 0 {
		d.n, merged = merged[0].factor, merged[1:]
	}
	merged = slices.DeleteFunc(merged, func(t term) bool { return t.factor == 0 })
	if len(merged) > 0 {
		d.poly = &polynomial{terms: merged, key: formatTerms(merged, func(a *atom) string { return a.key })}
		if len(d.poly.key) > maxKey {
			return Unknown
		}
	}
	return d
}

func multiply(d, e Dim) Dim {
	var products []term
	for _, a := range d.terms() {
		for _, b := range e.terms() {
			factor, ok := mulInts(a.factor, b.factor)
			if !ok {
				return Unknown
			}
			atoms := slices.Concat(a.atoms, b.atoms)
			slices.SortFunc(atoms, compareAtoms)
			products = append(products, term{factor, atoms})
		}
	}
	return sumOf(products)
}

// divide takes out the terms that e divides, and leaves a quotient of the rest.
func divide(d, e Dim) Dim {
	divisor := e.terms()
	if len(divisor) != 1 || divisor[0].factor < 0 {
		return newAtom(quotient, d, e)
	}
	var whole, rest []term
	for _, t := range d.terms() {
		if q, ok := t.over(divisor[0]); ok {
			whole = append(whole, q)
		} else {
			rest = append(rest, t)
		}
	}
	exact, left := sumOf(whole), sumOf(rest)
	if left == Int(0) {
		return exact
	}
	if !e.IsConst() {
		return newAtom(quotient, d, e)
	}
	carry := floorDiv(left.n, e.n)
	exact = exact.Add(Int(carry))
	left.n = left.n - carry*e.n
	if left.IsConst() {
		return exact
	}
	if inner := (Dim{poly: left.poly}).only(); inner != nil && inner.function == quotient && inner.args[1].IsConst() {
		// (x/a + n)/e = (x + n·a)/(a·e), which keeps stacks of strides short.
		x, a := inner.args[0], inner.args[1]
		return exact.Add(x.Add(a.Mul(Int(left.n))).Div(a.Mul(e)))
	}
	return exact.Add(newAtom(quotient, left, e))
}

func (t term) over(divisor term) (term, bool) {
	atoms := slices.Clone(t.atoms)
	for _, a := range divisor.atoms {
		i, found := slices.BinarySearchFunc(atoms, a, compareAtoms)
		if !found {
			return term{}, false
		}
		atoms = slices.Delete(atoms, i, i+1)
	}
	return term{t.factor / divisor.factor, atoms}, t.factor%divisor.factor == 0
}

// combine applies a function whose arguments may be reordered and repeated.
func combine(f function, d, e Dim) Dim {
	var args []Dim
	for _, arg := range []Dim{d, e} {
		if a := arg.only(); a != nil && a.function == f {
			args = append(args, a.args...)
		} else {
			args = append(args, arg)
		}
	}
	slices.SortFunc(args, func(a, b Dim) int { return strings.Compare(a.key(), b.key()) })
	return newAtom(f, slices.CompactFunc(args, Dim.Equal)...)
}

func newAtom(f function, args ...Dim) Dim {
	if slices.Contains(args, Unknown) {
		return Unknown
	}
	a := &atom{function: f, args: args}
	a.key = a.format(Dim.key)
	return a.dim()
}

// only returns the atom that d is, or nil.
func (d Dim) only() *atom {
	if d.poly == nil || d.n != 0 || len(d.poly.terms) != 1 {
		return nil
	}
	if t := d.poly.terms[0]; t.factor == 1 && len(t.atoms) == 1 {
		return t.atoms[0]
	}
	return nil
}

// isCapOf reports whether d is min(e, n) for a positive n, as a slice of a
// table of positions is. It then broadcasts with e to e, or not at all.
func (d Dim) isCapOf(e Dim) bool {
	a := d.only()
	return a != nil && a.function == least && len(a.args) == 2 &&
		slices.ContainsFunc(a.args, e.Equal) &&
		slices.ContainsFunc(a.args, func(n Dim) bool { return n.IsConst() && n.n > 0 })
}

func (d Dim) nonNegative() bool {
	if d == Unknown {
		return false
	}
	for _, t := range d.terms() {
		if t.factor < 0 || slices.ContainsFunc(t.atoms, (*atom).maybeNegative) {
			return false
		}
	}
	return true
}

func (a *atom) maybeNegative() bool {
	switch a.function {
	case greatest:
		return !slices.ContainsFunc(a.args, Dim.nonNegative)
	case quotient, least:
		return slices.ContainsFunc(a.args, func(d Dim) bool { return !d.nonNegative() })
	}
	return false
}

// Substitute returns d with each symbol replaced. With numbers for symbols it
// allocates nothing.
func (d Dim) Substitute(replace func(Source) Dim) Dim {
	if d.IsConst() || d == Unknown {
		return d
	}
	sum := Int(d.n)
	for _, t := range d.poly.terms {
		product := Int(t.factor)
		for _, a := range t.atoms {
			product = product.Mul(a.substitute(replace))
		}
		sum = sum.Add(product)
	}
	return sum
}

func (a *atom) substitute(replace func(Source) Dim) Dim {
	if a.function == symbol {
		return replace(a.source)
	}
	result := a.args[0].Substitute(replace)
	for _, arg := range a.args[1:] {
		switch next := arg.Substitute(replace); a.function {
		case quotient:
			result = result.Div(next)
		case least:
			result = result.Min(next)
		case greatest:
			result = result.Max(next)
		default:
			result = result.Broadcast(next)
		}
	}
	return result
}

// String returns d with the names of its symbols, and "?" for those with none.
func (d Dim) String() string {
	return d.format(func(a *atom) string {
		if a.function != symbol {
			return a.format(Dim.String)
		}
		if a.name == "" {
			return "?"
		}
		return a.name
	})
}

func (d Dim) key() string { return d.format(func(a *atom) string { return a.key }) }

func (d Dim) format(name func(*atom) string) string {
	switch {
	case d == Unknown:
		return "?"
	case d.IsConst():
		return strconv.FormatInt(d.n, 10)
	}
	return formatTerms(d.terms(), name)
}

func (a *atom) format(arg func(Dim) string) string {
	args := make([]string, len(a.args))
	for i, d := range a.args {
		args[i] = arg(d)
	}
	return functionNames[a.function] + "(" + strings.Join(args, ",") + ")"
}

func formatTerms(terms []term, name func(*atom) string) string {
	var text []byte
	for i, t := range terms {
		if i > 0 && t.factor > 0 {
			text = append(text, '+')
		}
		numbered := t.factor != 1 || len(t.atoms) == 0
		if numbered {
			text = strconv.AppendInt(text, t.factor, 10)
		}
		for j, a := range t.atoms {
			if j > 0 || numbered {
				text = append(text, '*')
			}
			text = append(text, name(a)...)
		}
	}
	return string(text)
}
