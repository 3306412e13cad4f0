package jinja

type forStatement struct {
	position
	target    target
	items     expression
	filter    *loopFilter // may be nil
	recursive bool
	loop      *variable
	body      block
	otherwise block // has no scope if there is no else
}

// loopFilter is the condition in "for x in items if condition".
type loopFilter struct {
	scope     *scope
	target    target
	condition expression
}

func (s *forStatement) run(r *renderer, f *frame, out *builder) flow {
	return s.runOver(r, r.evaluate(s.items, f), 0, f, out)
}

func (s *forStatement) runOver(r *renderer, items any, depth int, f *frame, out *builder) flow {
	l := &loop{statement: s, around: f, depth: depth, next: r.iterate(items), index: -1, total: -1}
	if s.loop.isRead {
		// The template can store the variable loop, and with it all that it refers to.
		r.allocate(2, objectSize)
		f.keep()
	}
	if s.filter != nil {
		l.next = s.filter.apply(r, l.next, f)
	} else if _, isLazy := items.(*generator); !isLazy {
		l.total = r.length(items)
	}

	inner := r.enter(s.body.scope, f)
	defer r.leave(inner)
	// Jinja runs the else unless some turn reaches the end of the body.
	finishedTurn := false
	for l.advance() {
		r.reset(inner)
		inner.set(s.loop, l)
		r.assign(&s.target, l.current, inner)
		ended := r.run(s.body.statements, inner, out)
		if ended == breakLoop {
			break
		}
		finishedTurn = finishedTurn || ended == goOn
	}
	if finishedTurn || s.otherwise.scope == nil {
		return goOn
	}
	return r.runBlock(s.otherwise, f, out)
}

// apply tests each item as late as it can, since the body may change what the condition reads.
func (c *loopFilter) apply(r *renderer, next iterator, around *frame) iterator {
	passes := func(item any) bool {
		f := r.enter(c.scope, around)
		defer r.leave(f)
		r.assign(&c.target, item, f)
		return isTrue(r.evaluate(c.condition, f))
	}
	return keepIf(next, passes)
}

func keepIf(next iterator, passes func(any) bool) iterator {
	return func() (any, bool) {
		for {
			item, ok := next()
			if !ok || passes(item) {
				return item, ok
			}
		}
	}
}

// loop is the value of the variable of that name.
type loop struct {
	statement *forStatement
	around    *frame
	depth     int

	next              iterator
	ahead             []any // taken from next, and not yet reached
	previous, current any
	index             int
	total             int // -1 until it is known

	lastChanged *sequence // the arguments of the last call of changed
}

func (l *loop) advance() bool {
	var item any
	if len(l.ahead) > 0 {
		item = l.ahead[0]
		l.ahead = l.ahead[1:]
	} else {
		var ok bool
		item, ok = l.next()
		if !ok {
			return false
		}
	}
	l.previous, l.current = l.current, item
	l.index++
	return true
}

func (l *loop) peek() (any, bool) {
	if len(l.ahead) == 0 {
		item, ok := l.next()
		if !ok {
			return nil, false
		}
		l.ahead = []any{item}
	}
	return l.ahead[0], true
}

func (l *loop) length(r *renderer) int {
	if l.total < 0 {
		for item := range l.next.all {
			l.ahead = r.appendItem(l.ahead, item)
		}
		l.total = l.index + 1 + len(l.ahead)
	}
	return l.total
}

func (l *loop) attribute(r *renderer, name string) (any, bool) {
	switch name {
	case "index":
		return int64(l.index + 1), true
	case "index0":
		return int64(l.index), true
	case "revindex":
		return int64(l.length(r) - l.index), true
	case "revindex0":
		return int64(l.length(r) - l.index - 1), true
	case "length":
		return int64(l.length(r)), true
	case "depth":
		return int64(l.depth + 1), true
	case "depth0":
		return int64(l.depth), true
	case "first":
		return l.index == 0, true
	case "last":
		_, more := l.peek()
		return !more, true
	case "previtem":
		return l.previous, l.index > 0
	case "nextitem":
		return l.peek()
	case "cycle":
		return function{name, l, cycleMethod}, true
	case "changed":
		return function{name, l, changedMethod}, true
	}
	return nil, false
}

func cycleMethod(_ *renderer, subject any, args arguments) any {
	args.refuseKeywords()
	if len(args.positional) == 0 {
		fail("cycle needs an argument")
	}
	return args.positional[subject.(*loop).index%len(args.positional)]
}

func changedMethod(r *renderer, subject any, args arguments) any {
	args.refuseKeywords()
	l := subject.(*loop)
	if l.lastChanged != nil && r.equalItems(l.lastChanged.items, args.positional) {
		return false
	}
	l.lastChanged = r.newTuple(args.positional...)
	return true
}

// recurse is loop(items).
func (l *loop) recurse(r *renderer, args arguments) str {
	if !l.statement.recursive {
		fail("only a loop that is marked as recursive can be called")
	}
	args.callee = "loop"
	items := args.bind(required("iterable"))[0]
	out := r.newBuilder()
	l.statement.runOver(r, items, l.depth+1, l.around, out)
	return out.str()
}
