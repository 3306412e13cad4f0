package jinja

import (
	"slices"
	"strings"
)

// parseStatements reads up to and including the name of one of the ending tags, and returns that name too. With no
// endings, it reads to the end of the template.
func (p *parser) parseStatements(endings ...string) ([]statement, string) {
	p.descend()
	defer p.ascend()
	var body []statement
	for {
		at := p.here()
		switch t := p.next(); t.kind {
		case endOfSource:
			if len(endings) > 0 {
				fail("the template ends before the tag %s", endings[len(endings)-1])
			}
			return body, ""
		case dataToken:
			body = append(body, &printStatement{at, &literal{at, markedStr(t.text, trusted)}})
		case printToken:
			body = append(body, &printStatement{at, p.parseTuple(p.parseExpression)})
			p.expectClose()
		default:
			name := p.expectName()
			if slices.Contains(endings, name) {
				return body, name
			}
			body = append(body, p.parseTag(at, name))
			p.expectClose()
		}
	}
}

// parseBody is parseStatements from the end of the opening tag on.
func (p *parser) parseBody(endings ...string) ([]statement, string) {
	p.accept(":")
	p.expectClose()
	return p.parseStatements(endings...)
}

// finishBlock reads the body of the open scope, and closes it.
func (p *parser) finishBlock(ending string) block {
	defer p.closeScope()
	body, _ := p.parseBody(ending)
	return block{p.scope, body}
}

func (p *parser) parseTag(at position, name string) statement {
	switch name {
	case "if":
		return p.parseIf(at)
	case "for":
		return p.parseFor(at)
	case "break", "continue":
		return p.parseJump(at, name)
	case "set":
		return p.parseSet(at)
	case "with":
		return p.parseWith(at)
	case "filter":
		return p.parseFilterBlock(at)
	case "macro":
		return p.parseMacro(at)
	case "call":
		return p.parseCallBlock(at)
	case "generation":
		// This tag marks the model's own turns for training. It prints its body, which is a scope.
		p.openScope().inLoop = false
		return &withStatement{position: at, body: p.finishBlock("endgeneration")}
	case "autoescape", "block", "extends", "from", "import", "include", "print":
		unsupported("the tag %s", name)
	}
	if strings.HasPrefix(name, "end") || name == "else" || name == "elif" {
		fail("the tag %.40s does not belong here", name)
	}
	fail("there is no tag %.40q", name)
	return nil
}

func (p *parser) parseIf(at position) statement {
	p.scope.openIfs++
	s := &ifStatement{position: at}
	ending := "elif"
	for ending == "elif" {
		b := branch{condition: p.parseTuple(p.parseOr)}
		b.body, ending = p.parseBody("elif", "else", "endif")
		s.branches = append(s.branches, b)
	}
	if ending == "else" {
		s.otherwise, _ = p.parseBody("endif")
	}
	p.scope.openIfs--
	return s
}

func (p *parser) parseFor(at position) statement {
	s := &forStatement{position: at}
	names := p.parseTarget()
	p.expect("in")
	s.items = p.parseTuple(p.parseOr)
	if p.accept("if") {
		s.filter = &loopFilter{scope: p.openScope()}
		s.filter.target = p.bind(names)
		s.filter.condition = p.parseExpression()
		p.closeScope()
	}
	s.recursive = p.accept("recursive")

	s.body.scope = p.openScope()
	p.scope.inLoop = true
	s.loop = p.scope.declare("loop")
	s.target = p.bind(names)
	var ending string
	s.body.statements, ending = p.parseBody("else", "endfor")
	p.closeScope()

	if ending == "else" {
		p.openScope()
		p.scope.inLoop = p.scope.inLoop && !s.recursive
		s.otherwise = p.finishBlock("endfor")
	}
	return s
}

func (p *parser) parseJump(at position, name string) statement {
	if !p.scope.inLoop {
		fail("the tag %s is outside a loop", name)
	}
	if name == "break" {
		return &jumpStatement{at, breakLoop}
	}
	return &jumpStatement{at, continueLoop}
}

// parseTarget reads what is assigned to. The result needs [parser.bind].
func (p *parser) parseTarget() target {
	p.descend()
	defer p.ascend()
	first := p.parseSingleTarget()
	if !p.at(",") {
		return first
	}
	items := []target{first}
	for p.accept(",") && !p.at(")") {
		items = append(items, p.parseSingleTarget())
	}
	return target{items: items}
}

func (p *parser) parseSingleTarget() target {
	if p.accept("(") {
		inner := p.parseTarget()
		p.expect(")")
		return inner
	}
	t := target{name: p.expectVariableName()}
	if p.accept(".") {
		t.attribute = markedStr(p.expectName(), trusted)
	}
	return t
}

func (p *parser) expectVariableName() string {
	name := p.expectName()
	if _, ok := constants[name]; ok {
		fail("%s cannot be assigned to", name)
	}
	return name
}

// bind returns a copy of the target that sets the variables of the open scope.
func (p *parser) bind(t target) target {
	switch {
	case t.items != nil:
		bound := make([]target, len(t.items))
		for i, item := range t.items {
			bound[i] = p.bind(item)
		}
		t.items = bound
	case t.attribute.text != "":
		t.variable = p.scope.read(t.name)
	case t.name == "loop" && p.scope.inLoop:
		fail("the variable loop cannot be assigned to in a loop")
	default:
		t.variable = p.scope.set(t.name)
	}
	return t
}

func (p *parser) parseSet(at position) statement {
	names := p.parseTarget()
	if p.accept("=") {
		value := p.parseTuple(p.parseExpression)
		return &setStatement{at, p.bind(names), value}
	}
	s := &captureStatement{position: at, target: new(p.bind(names))}
	p.openScope()
	for p.accept("|") {
		s.filters = append(s.filters, p.parseFilter())
	}
	s.body = p.finishBlock("endset")
	return s
}

func (p *parser) parseFilterBlock(at position) statement {
	p.openScope()
	s := &captureStatement{position: at, filters: []filterCall{p.parseFilter()}}
	for p.accept("|") {
		s.filters = append(s.filters, p.parseFilter())
	}
	// The filters' arguments count as read by the scope around, too.
	for name := range p.scope.variables {
		p.scope.parent.read(name)
	}
	s.body = p.finishBlock("endfilter")
	return s
}

func (p *parser) parseWith(at position) statement {
	s := &withStatement{position: at}
	for p.peek().kind != closeToken {
		if len(s.targets) > 0 {
			p.expect(",")
		}
		s.targets = append(s.targets, p.parseTarget())
		p.expect("=")
		s.values = append(s.values, p.parseExpression())
	}
	p.openScope()
	for i, names := range s.targets {
		s.targets[i] = p.bind(names)
	}
	s.body = p.finishBlock("endwith")
	return s
}

func (p *parser) parseMacro(at position) statement {
	name := p.expectVariableName()
	names := p.bind(target{name: name})
	definition := &macroDefinition{position: at, name: name}
	p.openScope()
	p.parseParameters(definition)
	p.finishMacro(definition, "endmacro")
	return &setStatement{at, names, definition}
}

// parseCallBlock reads a call that gets the block's body as its argument caller.
func (p *parser) parseCallBlock(at position) statement {
	definition := &macroDefinition{position: at, name: "caller"}
	inner := p.openScope()
	if p.at("(") {
		p.parseParameters(definition)
	}
	p.closeScope()
	call, ok := p.parseExpression().(*callExpression)
	if !ok {
		fail("the tag call needs a call")
	}
	p.scope = inner
	p.finishMacro(definition, "endcall")
	call.args = append(call.args, argument{keyword: markedStr("caller", trusted), value: definition})
	return &printStatement{at, call}
}

func (p *parser) parseParameters(definition *macroDefinition) {
	p.expect("(")
	hasDefaults := false
	p.parseItems(")", func() {
		name := p.expectVariableName()
		if v := p.scope.variables[name]; v != nil && v.slot >= 0 {
			fail("the parameter %.40q is repeated", name)
		}
		parameter := macroParameter{variable: p.scope.set(name)}
		if p.accept("=") {
			parameter.otherwise = p.parseExpression()
			hasDefaults = true
		} else if hasDefaults {
			fail("the parameter %.40q needs a default, since an earlier one has one", name)
		}
		definition.parameters = append(definition.parameters, parameter)
	})
}

func (p *parser) finishMacro(definition *macroDefinition, ending string) {
	inner := p.scope
	inner.inLoop = false
	inner.catches = map[string]bool{}
	for _, parameter := range definition.parameters {
		inner.catches[parameter.variable.name] = false
	}
	definition.body = p.finishBlock(ending)
	special := func(name string) *variable {
		if !inner.catches[name] {
			return nil
		}
		return inner.declare(name)
	}
	definition.caller = special("caller")
	definition.varargs = special("varargs")
	definition.kwargs = special("kwargs")
}
