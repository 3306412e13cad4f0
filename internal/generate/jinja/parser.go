package jinja

import (
	"fmt"
	"slices"
)

type parser struct {
	tokens  []token // those that are left; the last is endOfSource
	line    *int
	nesting int
	scope   *scope
	scopes  []*scope

	// unknown has the filters and tests that do not exist. As in Jinja, they fail the template unless they are under
	// a condition, where they fail only if they are reached.
	unknown []token
}

func parse(tokens []token, line *int) block {
	p := &parser{tokens: tokens, line: line}
	root := p.openScope()
	body, _ := p.parseStatements()
	if len(p.unknown) > 0 {
		*line = p.unknown[0].line
		fail("there is no %s", p.unknown[0].text)
	}
	// Inner scopes go first, since each tells the next one out what it reads.
	for _, s := range slices.Backward(p.scopes) {
		s.link()
	}
	return block{root, body}
}

func (p *parser) openScope() *scope {
	s := &scope{parent: p.scope, variables: map[string]*variable{}}
	if p.scope != nil {
		s.inLoop = p.scope.inLoop
	}
	p.scopes = append(p.scopes, s)
	p.scope = s
	return s
}

func (p *parser) closeScope() {
	p.scope = p.scope.parent
}

func (p *parser) descend() {
	p.nesting++
	if p.nesting > maxNesting {
		exceed("tags or brackets are nested more than %d deep", maxNesting)
	}
}

func (p *parser) ascend() {
	p.nesting--
}

func (p *parser) peek() token {
	return p.tokens[0]
}

func (p *parser) here() position {
	return position(p.peek().line)
}

func (p *parser) next() token {
	t := p.peek()
	*p.line = t.line
	if t.kind != endOfSource {
		p.tokens = p.tokens[1:]
	}
	return t
}

// is says whether the token is one of some words or operators.
func (t token) is(texts ...string) bool {
	return (t.kind == nameToken || t.kind == operatorToken) && slices.Contains(texts, t.text)
}

func (p *parser) at(texts ...string) bool {
	return p.peek().is(texts...)
}

// secondIs looks at the token after the next.
func (p *parser) secondIs(text string) bool {
	return len(p.tokens) > 1 && p.tokens[1].is(text)
}

func (p *parser) accept(text string) bool {
	found := p.at(text)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.unexpected(fmt.Sprintf("%q", text))
	}
}

func (p *parser) expectName() string {
	if p.peek().kind != nameToken {
		p.unexpected("a name")
	}
	return p.next().text
}

func (p *parser) expectClose() {
	if p.peek().kind != closeToken {
		p.unexpected("the end of the tag")
	}
	p.next()
}

func (p *parser) unexpected(want string) {
	fail("expected %s, but found %.40q", want, p.next().text)
}

// parseItems calls parseItem for each of some items with commas between them, and reads the closing bracket.
func (p *parser) parseItems(closing string, parseItem func()) {
	for !p.at(closing) {
		parseItem()
		if !p.accept(",") {
			break
		}
	}
	p.expect(closing)
}
