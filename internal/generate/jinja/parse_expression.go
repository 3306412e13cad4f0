package jinja

import (
	"fmt"
	"strconv"
	"strings"
)

var constants = map[string]any{"true": true, "True": true, "false": false, "False": false, "none": nil, "None": nil}

// precedence has the operators that bind tighter than comparisons, from the loosest on. In Jinja, all of them
// group from the left.
var precedence = [][]string{{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}

// parseTuple reads one item, or several with commas and no brackets.
func (p *parser) parseTuple(parseItem func() expression) expression {
	at := p.here()
	first := parseItem()
	if !p.at(",") {
		return first
	}
	items := []expression{first}
	for p.accept(",") && !p.at(")") && p.peek().kind != closeToken {
		items = append(items, parseItem())
	}
	return sequenceOf(at, tupleKind, items)
}

// sequenceOf makes a sequence of literals just once, since templates test against such lists in their inner loops.
func sequenceOf(at position, kind sequenceKind, items []expression) expression {
	var values []any
	for _, item := range items {
		constant, ok := item.(*literal)
		if !ok {
			return &sequenceExpression{at, kind, items}
		}
		values = append(values, constant.value)
	}
	return &literal{at, &sequence{kind: kind, items: values}}
}

func (p *parser) parseExpression() expression {
	p.descend()
	defer p.ascend()
	known := len(p.unknown)
	e := p.parseOr()
	for p.accept("if") {
		choice := &conditionalExpression{position: p.here(), then: e}
		choice.condition = p.parseOr()
		if p.accept("else") {
			choice.otherwise = p.parseExpression()
		}
		p.unknown = p.unknown[:known]
		e = choice
	}
	return e
}

func (p *parser) parseOr() expression {
	return p.parseLogical("or", p.parseAnd)
}

func (p *parser) parseAnd() expression {
	return p.parseLogical("and", p.parseNot)
}

func (p *parser) parseLogical(operator string, parseOperand func() expression) expression {
	e := parseOperand()
	for p.accept(operator) {
		at := p.here()
		e = &logicalExpression{position: at, stopsAt: operator == "or", left: e, right: parseOperand()}
	}
	return e
}

func (p *parser) parseNot() expression {
	at := p.here()
	if !p.accept("not") {
		return p.parseComparison()
	}
	p.descend()
	defer p.ascend()
	return &unaryExpression{at, "not", p.parseNot()}
}

func (p *parser) parseComparison() expression {
	e := &comparisonExpression{position: p.here()}
	e.first = p.parseBinary(0)
	for p.at("==", "!=", "<", "<=", ">", ">=", "in") || p.at("not") && p.secondIs("in") {
		operator := p.next().text
		if operator == "not" {
			p.next()
			operator = "not in"
		}
		e.rest = append(e.rest, comparison{operator, p.parseBinary(0)})
	}
	if e.rest == nil {
		return e.first
	}
	return e
}

func (p *parser) parseBinary(level int) expression {
	if level == len(precedence) {
		return p.parseFiltered()
	}
	e := p.parseBinary(level + 1)
	for p.at(precedence[level]...) {
		at := p.here()
		operator := p.next().text
		e = &binaryExpression{at, operator, e, p.parseBinary(level + 1)}
	}
	return e
}

// parseFiltered reads an operand with the filters and tests that follow it.
func (p *parser) parseFiltered() expression {
	e := p.parseSigned()
	for {
		at := p.here()
		switch {
		case p.accept("|"):
			e = &filterExpression{at, e, p.parseFilter()}
		case p.accept("is"):
			e = p.parseTest(at, e)
		case p.at("("):
			e = &callExpression{at, e, p.parseArguments()}
		default:
			return e
		}
	}
}

func (p *parser) parseSigned() expression {
	if !p.at("-", "+") {
		return p.parsePostfix()
	}
	p.descend()
	defer p.ascend()
	at := p.here()
	sign := p.next().text
	return &unaryExpression{at, sign, p.parseSigned()}
}

func (p *parser) parsePostfix() expression {
	e := p.parsePrimary()
	for {
		at := p.here()
		switch {
		case p.accept("."):
			if p.peek().kind == integerToken {
				e = &itemExpression{at, e, p.parsePrimary()}
			} else {
				e = &attributeExpression{at, e, p.expectName()}
			}
		case p.accept("["):
			e = p.parseSubscript(at, e)
			p.expect("]")
		case p.at("("):
			e = &callExpression{at, e, p.parseArguments()}
		default:
			return e
		}
	}
}

func (p *parser) parseSubscript(at position, owner expression) expression {
	none := &literal{at, nil}
	bounds := [3]expression{none, none, none}
	if !p.at(":") {
		bounds[0] = p.parseTuple(p.parseExpression)
	}
	if !p.at(":") {
		return &itemExpression{at, owner, bounds[0]}
	}
	for i := 1; i < len(bounds) && p.accept(":"); i++ {
		if !p.at(":", "]") {
			bounds[i] = p.parseExpression()
		}
	}
	return &sliceExpression{at, owner, bounds[0], bounds[1], bounds[2]}
}

func (p *parser) parsePrimary() expression {
	at := p.here()
	switch p.peek().kind {
	case nameToken:
		name := p.next().text
		if value, ok := constants[name]; ok {
			return &literal{at, value}
		}
		return &nameExpression{at, p.scope.read(name)}
	case stringToken:
		var joined strings.Builder
		for p.peek().kind == stringToken {
			joined.WriteString(p.next().text)
		}
		return &literal{at, markedStr(joined.String(), trusted)}
	case integerToken:
		n, err := strconv.ParseInt(p.next().text, 0, 64)
		if err != nil {
			overflow()
		}
		return &literal{at, n}
	case floatToken:
		// The only error is for a number out of range, which becomes infinite as in Python.
		x, _ := strconv.ParseFloat(strings.ReplaceAll(p.next().text, "_", ""), 64)
		return &literal{at, x}
	}
	return p.parseBrackets(at)
}

func (p *parser) parseBrackets(at position) expression {
	var items []expression
	switch {
	case p.accept("("):
		if p.accept(")") {
			return sequenceOf(at, tupleKind, nil)
		}
		e := p.parseTuple(p.parseExpression)
		p.expect(")")
		return e
	case p.accept("["):
		p.parseItems("]", func() { items = append(items, p.parseExpression()) })
		return sequenceOf(at, listKind, items)
	case p.accept("{"):
		e := &dictExpression{position: at}
		p.parseItems("}", func() {
			e.keys = append(e.keys, p.parseExpression())
			p.expect(":")
			e.values = append(e.values, p.parseExpression())
		})
		return e
	}
	p.unexpected("an expression")
	return nil
}

func (p *parser) parseArguments() []argument {
	var args []argument
	onlyKeywords := false
	p.expect("(")
	p.parseItems(")", func() {
		var arg argument
		switch {
		case p.at("*", "**"):
			arg.spread = p.next().text
		case p.peek().kind == nameToken && p.secondIs("="):
			arg.keyword = markedStr(p.next().text, trusted)
			p.next()
		case onlyKeywords:
			fail("an argument without a name follows one with a name or a star")
		}
		onlyKeywords = arg.spread != "" || arg.keyword.text != ""
		arg.value = p.parseExpression()
		args = append(args, arg)
	})
	return args
}

func (p *parser) parseFilter() filterCall {
	call := filterCall{name: p.expectName()}
	if filters[call.name] == nil {
		p.noteUnknown("filter", call.name)
	}
	if p.at("(") {
		call.args = p.parseArguments()
	}
	return call
}

func (p *parser) noteUnknown(kind, name string) {
	if p.scope.openIfs == 0 {
		p.unknown = append(p.unknown, token{text: fmt.Sprintf("%s %.40q", kind, name), line: *p.line})
	}
}

func (p *parser) parseTest(at position, subject expression) expression {
	e := &testExpression{position: at, subject: subject}
	e.negated = p.accept("not")
	e.name = p.expectName()
	if tests[e.name] == nil {
		p.noteUnknown("test", e.name)
	}
	switch {
	case p.at("("):
		e.args = p.parseArguments()
	case p.at("is"):
		fail("tests cannot be chained")
	case p.atBareArgument():
		e.args = []argument{{value: p.parsePostfix()}}
	}
	return e
}

// atBareArgument says whether a test has an argument without brackets, as in "is divisibleby 3".
func (p *parser) atBareArgument() bool {
	switch p.peek().kind {
	case nameToken:
		return !p.at("else", "or", "and")
	case stringToken, integerToken, floatToken:
		return true
	}
	return p.at("[", "{")
}
