package grammar

import (
	"encoding/json"
	"fmt"
	"strings"
)

// compileScalars returns the lexemes of all but a shape's arrays and objects. If the quoting is
// canonical, each value other than a fraction has one spelling.
func (c *compiler) compileScalars(s *shape, q quoting) []lexeme {
	c.budget.current = s.source()
	var fixed []string
	var lexemes []lexeme
	if s.isEnumerated() {
		fixed = c.spellEnum(s, q)
	} else {
		if s.written&nulls != 0 {
			fixed = append(fixed, "null")
		}
		if s.written&booleans != 0 {
			fixed = append(fixed, "true", "false")
		}
		if s.written&numbers != 0 {
			lexemes = c.appendText(lexemes, stringSet{c.compileNumbers(s), anyLength}, unquoted)
		}
		if s.written&texts != 0 {
			lexemes = c.appendText(lexemes, *c.stringsOf(s), q)
		}
	}
	return appendLiterals(lexemes, fixed)
}

func appendLiterals(lexemes []lexeme, fixed []string) []lexeme {
	if len(fixed) == 0 {
		return lexemes
	}
	return append(lexemes, newLiterals(fixed...))
}

func (c *compiler) spellEnum(s *shape, q quoting) []string {
	var spelled []string
	for _, v := range c.scalarsOf(s) {
		c.budget.spend(4)
		spelled = append(spelled, v.spelling)
		// A model may well copy the 1.0 that it sees in the schema.
		asWritten, isNumber := v.token.(json.Number)
		if isNumber && q != canonical && s.kinds&fractions != 0 {
			spelled = append(spelled, string(asWritten))
		}
	}
	return spelled
}

// A stringSet is the strings that an automaton accepts, within some length.
type stringSet struct {
	*automaton
	length span
}

type textKey struct {
	stringSet
	quoting quoting
}

// appendText appends nothing if the set is empty.
func (c *compiler) appendText(lexemes []lexeme, set stringSet, q quoting) []lexeme {
	if q == anyEscapes && set.automaton != anyText() {
		q = customary
	}
	t, known := c.texts[textKey{set, q}]
	if !known {
		t = newText(set.automaton, set.length, q, c.budget)
		c.texts[textKey{set, q}] = t
	}
	if t == nil {
		return lexemes
	}
	return append(lexemes, t)
}

// stringsOf reads the keywords for strings.
func (c *compiler) stringsOf(s *shape) *stringSet {
	if s.strings != nil {
		return s.strings
	}
	set := &stringSet{anyText(), c.spanOf(s, "Length")}
	isHostname := false
	for _, f := range c.formatsOf(s) {
		set.automaton = c.intersect(set.automaton, f.automaton())
		set.length.most = min(set.length.most, f.longest)
		isHostname = isHostname || f == formats()["hostname"]
	}
	for _, keyword := range s.all("pattern") {
		pattern := keyword.asString()
		if isHostname && strings.HasPrefix(pattern, zodHostLength) {
			pattern = "^" + strings.TrimPrefix(pattern, zodHostLength)
		}
		c.enforce(func() { set.automaton = c.intersect(set.automaton, c.pattern(pattern, keyword)) })
	}
	s.strings = set
	return set
}

func (c *compiler) formatsOf(s *shape) []*format {
	var found []*format
	for _, keyword := range s.all("format") {
		f, known := formats()[keyword.asString()]
		// zod names formats of its own, and says what they mean with a pattern.
		if !known && len(s.all("pattern")) == 0 && !c.isLenient {
			refuseAt(keyword.parent, `the "format" %.40q cannot be enforced: give a "pattern" for it`, keyword.token)
		}
		if f != nil {
			found = append(found, f)
		}
	}
	for _, keyword := range s.all("contentEncoding") {
		if keyword.token == "base64" {
			found = append(found, formats()["base64"])
		}
	}
	return found
}

func (c *compiler) pattern(pattern string, where *value) *automaton {
	c.budget.current = where
	c.budget.spend(1 + len(pattern)/256)
	if c.patterns[pattern] == nil {
		c.patterns[pattern] = compilePattern(pattern, anyPart, c.budget)
	}
	return c.patterns[pattern]
}

func (c *compiler) intersect(a, b *automaton) *automaton {
	pair := [2]*automaton{a, b}
	if c.products[pair] == nil {
		c.products[pair] = a.intersect(b, c.budget)
	}
	return c.products[pair]
}

// numbersOf reads the keywords for numbers.
func (c *compiler) numbersOf(s *shape) *numberRange {
	if s.numbers != nil {
		return s.numbers
	}
	r := &numberRange{lower: c.limitOf(s, "minimum", "exclusiveMinimum", 1)}
	r.upper = c.limitOf(s, "maximum", "exclusiveMaximum", -1)
	for _, keyword := range s.all("multipleOf") {
		divisor := keyword.asNumber(c.budget)
		if divisor.Sign() <= 0 {
			refuseAt(keyword, "want a number above 0")
		}
		r.divisors = append(r.divisors, divisor)
	}
	s.numbers = r
	return r
}

// limitOf also reads draft 4, where the exclusive keyword is a flag on the other.
func (c *compiler) limitOf(s *shape, inclusive, exclusive string, direction int) limit {
	var tightest limit
	for _, keyword := range s.all(inclusive) {
		flag := keyword.parent.get(exclusive)
		tightest = tighter(tightest, limit{keyword.asNumber(c.budget), flag != nil && flag.token == true}, direction)
	}
	for _, keyword := range s.all(exclusive) {
		if _, isFlag := keyword.token.(bool); !isFlag {
			tightest = tighter(tightest, limit{keyword.asNumber(c.budget), true}, direction)
		}
	}
	return tightest
}

func (c *compiler) compileNumbers(s *shape) *automaton {
	r := c.numbersOf(s)
	if len(r.divisors) > 0 {
		c.budget.current = s.all("multipleOf")[0]
	}
	compile := r.integers
	if s.written&fractions != 0 {
		compile = r.decimals
	}
	key := fmt.Sprint(s.written&numbers, r.divisors,
		r.lower.value, r.lower.isExclusive, r.upper.value, r.upper.isExclusive)
	c.budget.spend(len(key))
	if c.ranges[key] == nil {
		c.ranges[key] = compile(c.budget)
	}
	return c.ranges[key]
}
