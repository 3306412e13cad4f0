package jinja

import "strings"

// flow says how a statement ended.
type flow int

const (
	goOn flow = iota
	breakLoop
	continueLoop
)

type statement interface {
	line() int
	// run is called by [renderer.run] alone, which does the counting.
	run(r *renderer, f *frame, out *builder) flow
}

func (r *renderer) run(statements []statement, f *frame, out *builder) flow {
	for _, s := range statements {
		outerLine := r.line
		r.line = s.line()
		r.descend()
		ended := s.run(r, f, out)
		r.ascend()
		r.line = outerLine
		if ended != goOn {
			return ended
		}
	}
	return goOn
}

// block is some statements with a scope of their own.
type block struct {
	scope      *scope
	statements []statement
}

func (r *renderer) runBlock(b block, parent *frame, out *builder) flow {
	f := r.enter(b.scope, parent)
	defer r.leave(f)
	return r.run(b.statements, f, out)
}

type printStatement struct {
	position
	value expression
}

func (s *printStatement) run(r *renderer, f *frame, out *builder) flow {
	r.writeStr(out, r.evaluate(s.value, f))
	return goOn
}

type ifStatement struct {
	position
	branches  []branch
	otherwise []statement
}

type branch struct {
	condition expression
	body      []statement
}

func (s *ifStatement) run(r *renderer, f *frame, out *builder) flow {
	for _, b := range s.branches {
		if isTrue(r.evaluate(b.condition, f)) {
			return r.run(b.body, f, out)
		}
	}
	return r.run(s.otherwise, f, out)
}

type jumpStatement struct {
	position
	flow flow
}

func (s *jumpStatement) run(*renderer, *frame, *builder) flow {
	return s.flow
}

// target is what is assigned to: a variable, an attribute of the namespace in a variable, or several targets.
type target struct {
	name      string
	variable  *variable
	attribute str
	items     []target
}

func (r *renderer) assign(t *target, value any, f *frame) {
	switch {
	case t.items != nil:
		values := r.unpack(value, len(t.items))
		for i := range t.items {
			r.assign(&t.items[i], values[i], f)
		}
	case t.attribute.text != "":
		owner, ok := r.read(t.variable, f).(*namespace)
		if !ok {
			fail("%.40q is not a namespace, so its attributes cannot be set", t.name)
		}
		checkAttributeName(t.attribute.text)
		r.put(owner.attributes, t.attribute, value)
	default:
		f.set(t.variable, value)
	}
}

func checkAttributeName(name string) {
	if strings.HasPrefix(name, "_") {
		fail("a namespace cannot have the attribute %.40q, which starts with an underscore", name)
	}
}

func (r *renderer) unpack(value any, count int) []any {
	r.step(count)
	items := r.collect(value)
	if len(items) != count {
		fail("expected %d values to unpack, but got %d", count, len(items))
	}
	return items
}

type setStatement struct {
	position
	target target
	value  expression
}

func (s *setStatement) run(r *renderer, f *frame, _ *builder) flow {
	r.assign(&s.target, r.evaluate(s.value, f), f)
	return goOn
}

// captureStatement passes what its body prints through filters. It is the tag set with a body if it has a target,
// and otherwise the tag filter.
type captureStatement struct {
	position
	body    block
	filters []filterCall
	target  *target
}

func (s *captureStatement) run(r *renderer, f *frame, out *builder) flow {
	inner := r.enter(s.body.scope, f)
	defer r.leave(inner)
	captured := r.newBuilder()
	if ended := r.run(s.body.statements, inner, captured); ended != goOn {
		return ended
	}
	var value any = captured.str()
	for _, filter := range s.filters {
		value = filter.apply(r, value, inner)
	}
	if s.target != nil {
		r.assign(s.target, value, f)
	} else {
		out.write(wantStr(value))
	}
	return goOn
}

type withStatement struct {
	position
	targets []target
	values  []expression
	body    block
}

func (s *withStatement) run(r *renderer, f *frame, out *builder) flow {
	inner := r.enter(s.body.scope, f)
	defer r.leave(inner)
	for i, value := range s.values {
		r.assign(&s.targets[i], r.evaluate(value, f), inner)
	}
	return r.run(s.body.statements, inner, out)
}
