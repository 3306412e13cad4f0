package jinja

// position is the line at which a node of the syntax tree stands.
type position int

func (p position) line() int { return int(p) }

type expression interface {
	line() int
	// evaluate is called by [renderer.evaluate] alone, which does the counting.
	evaluate(r *renderer, f *frame) any
}

func (r *renderer) evaluate(e expression, f *frame) any {
	outerLine := r.line
	r.line = e.line()
	r.descend()
	value := e.evaluate(r, f)
	r.ascend()
	r.line = outerLine
	return value
}

type literal struct {
	position
	value any
}

func (e *literal) evaluate(*renderer, *frame) any {
	return e.value
}

type nameExpression struct {
	position
	variable *variable
}

func (e *nameExpression) evaluate(r *renderer, f *frame) any {
	return r.read(e.variable, f)
}

type sequenceExpression struct {
	position
	kind  sequenceKind
	items []expression
}

func (e *sequenceExpression) evaluate(r *renderer, f *frame) any {
	r.allocate(len(e.items), itemSize)
	items := make([]any, len(e.items))
	for i, item := range e.items {
		items[i] = r.evaluate(item, f)
	}
	return &sequence{kind: e.kind, items: items}
}

type dictExpression struct {
	position
	keys, values []expression
}

func (e *dictExpression) evaluate(r *renderer, f *frame) any {
	d := r.newDict()
	for i := range e.keys {
		key := r.evaluate(e.keys[i], f)
		r.put(d, key, r.evaluate(e.values[i], f))
	}
	return d
}

type attributeExpression struct {
	position
	owner expression
	name  string
}

func (e *attributeExpression) evaluate(r *renderer, f *frame) any {
	return r.attribute(r.evaluate(e.owner, f), e.name)
}

type itemExpression struct {
	position
	owner, key expression
}

func (e *itemExpression) evaluate(r *renderer, f *frame) any {
	owner := r.evaluate(e.owner, f)
	return r.item(owner, r.evaluate(e.key, f))
}

type sliceExpression struct {
	position
	owner, start, stop, step expression
}

func (e *sliceExpression) evaluate(r *renderer, f *frame) any {
	owner := r.evaluate(e.owner, f)
	start := r.evaluate(e.start, f)
	stop := r.evaluate(e.stop, f)
	step := r.evaluate(e.step, f)
	return r.slice(owner, start, stop, step)
}

type unaryExpression struct {
	position
	operator string
	operand  expression
}

func (e *unaryExpression) evaluate(r *renderer, f *frame) any {
	operand := r.evaluate(e.operand, f)
	switch e.operator {
	case "not":
		return !isTrue(operand)
	case "-":
		return negate(operand)
	}
	return plainNumber(operand)
}

type binaryExpression struct {
	position
	operator    string
	left, right expression
}

func (e *binaryExpression) evaluate(r *renderer, f *frame) any {
	left := r.evaluate(e.left, f)
	right := r.evaluate(e.right, f)
	if e.operator == "~" {
		return r.concat(r.toStr(left), r.toStr(right))
	}
	return r.compute(e.operator, left, right)
}

// logicalExpression is "and", which stops at a false value, or "or", which stops at a true one.
type logicalExpression struct {
	position
	stopsAt     bool
	left, right expression
}

func (e *logicalExpression) evaluate(r *renderer, f *frame) any {
	left := r.evaluate(e.left, f)
	if isTrue(left) == e.stopsAt {
		return left
	}
	return r.evaluate(e.right, f)
}

// comparisonExpression is a chain, such as 0 < x <= 3.
type comparisonExpression struct {
	position
	first expression
	rest  []comparison
}

type comparison struct {
	operator string
	operand  expression
}

func (e *comparisonExpression) evaluate(r *renderer, f *frame) any {
	left := r.evaluate(e.first, f)
	for _, c := range e.rest {
		right := r.evaluate(c.operand, f)
		if !r.compare(c.operator, left, right) {
			return false
		}
		left = right
	}
	return true
}

type conditionalExpression struct {
	position
	condition, then expression
	otherwise       expression // may be nil
}

func (e *conditionalExpression) evaluate(r *renderer, f *frame) any {
	if isTrue(r.evaluate(e.condition, f)) {
		return r.evaluate(e.then, f)
	}
	if e.otherwise == nil {
		return undefined{reason: "an inline if is false and has no else"}
	}
	return r.evaluate(e.otherwise, f)
}

type callExpression struct {
	position
	callee expression
	args   []argument
}

func (e *callExpression) evaluate(r *renderer, f *frame) any {
	callee := r.evaluate(e.callee, f)
	args := r.evaluateArguments(e.args, f)
	defer r.releaseArguments(args)
	switch callee := callee.(type) {
	case function:
		args.callee = callee.name
		return callee.body(r, callee.receiver, args)
	case *macro:
		return callee.call(r, args)
	case *loop:
		return callee.recurse(r, args)
	}
	wrongType(callee, "something to call")
	return nil
}

type filterCall struct {
	name string
	args []argument
}

func (c filterCall) apply(r *renderer, subject any, f *frame) any {
	args := r.evaluateArguments(c.args, f)
	defer r.releaseArguments(args)
	return r.applyFilter(c.name, subject, args)
}

type filterExpression struct {
	position
	subject expression
	filter  filterCall
}

func (e *filterExpression) evaluate(r *renderer, f *frame) any {
	return e.filter.apply(r, r.evaluate(e.subject, f), f)
}

type testExpression struct {
	position
	subject expression
	name    string
	args    []argument
	negated bool
}

func (e *testExpression) evaluate(r *renderer, f *frame) any {
	subject := r.evaluate(e.subject, f)
	args := r.evaluateArguments(e.args, f)
	defer r.releaseArguments(args)
	return r.applyTest(e.name, subject, args) != e.negated
}
