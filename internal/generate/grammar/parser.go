package grammar

// A parser follows all the readings of a text at once. Readings that call one rule at one point
// of the text share that call, so recursive unions do not multiply them.
type parser struct {
	// text is what has been read, with whatever is being tried after it.
	text []byte
	root *call
	// steps counts the work done, for the limit on a mask.
	steps int

	// A round finds the lexemes that can begin at one point of the text. These fields serve it.
	round   int
	found   position
	pending []item
	visited map[item]bool
	started map[callee]*call
	moves   []move
	ending  []thread
}

// A position is all that the parser needs to know of a text.
type position struct {
	threads []thread
	isWhole bool
}

// A thread is a lexeme under way.
type thread struct {
	lexeme lexeme
	at     cursor
	call   *call
	// except holds the rests of the texts that it must not spell.
	except *spellings
	length int
}

// An item is a phrase under way.
type item struct {
	phrase phrase
	at     place
	call   *call
}

// A call is one use of a rule. With its callers and theirs, it forms a graph-structured stack.
type call struct {
	callers []caller
	records bool
	// startedIn and endedIn are rounds.
	startedIn, endedIn int
	// after remembers what follows when it ends alone.
	after *position
}

type caller struct {
	item
	needsText bool
}

// newParser also returns the position of the empty text.
func newParser(r rule) (*parser, position) {
	p := &parser{root: &call{}, visited: map[item]bool{}, started: map[callee]*call{}}
	p.beginRound()
	if r != nil {
		p.begin(callee{rule: r}, p.root)
	}
	return p, p.finishRound()
}

// step reads the last byte of p.text, and reports whether any reading is left. It reuses to's memory.
func (p *parser) step(from []thread, to *position) bool {
	b := p.text[len(p.text)-1]
	to.threads, to.isWhole = to.threads[:0], false
	p.ending = p.ending[:0]
	p.steps += len(from)
	for i := range from {
		at, except, ok := from[i].next(b)
		if !ok {
			continue
		}
		t := thread{from[i].lexeme, at, from[i].call, except, from[i].length + 1}
		isWhole, isOpen := t.lexeme.status(at)
		if isOpen {
			to.threads = append(to.threads, t)
		}
		if isWhole && (except == nil || !except.hasEmpty) {
			p.ending = append(p.ending, t)
		}
	}
	if len(p.ending) == 0 {
		return len(to.threads) > 0
	}
	following := p.follow(p.ending)
	to.threads = append(to.threads, following.threads...)
	to.isWhole = following.isWhole
	return true
}

// canRead says what step would, and is cheaper.
func (p *parser) canRead(from []thread, b byte) bool {
	p.steps += len(from)
	for i := range from {
		if _, _, ok := from[i].next(b); ok {
			return true
		}
	}
	return false
}

func (t *thread) next(b byte) (at cursor, except *spellings, ok bool) {
	at, ok = t.lexeme.next(t.at, b)
	if !ok || t.except == nil {
		return at, nil, ok
	}
	except = t.except.after(b)
	return at, except, except.canAvoid(t.lexeme, at)
}

// follow returns what can come after some lexemes that end with p.text.
func (p *parser) follow(ending []thread) position {
	if len(ending) == 1 && !ending[0].call.records {
		return p.after(ending[0].call)
	}
	p.beginRound()
	for _, t := range ending {
		recorded := ""
		if t.call.records {
			recorded = string(p.text[len(p.text)-t.length:])
		}
		p.end(t.call, recorded)
	}
	return p.finishRound()
}

// after returns what can come after a call, taking no account of its text.
func (p *parser) after(c *call) position {
	if c.after == nil {
		p.beginRound()
		p.end(c, "")
		c.after = new(p.finishRound())
	}
	return *c.after
}

func (p *parser) beginRound() {
	p.round++
	p.found = position{}
	clear(p.visited)
	clear(p.started)
}

// stepsForAMove weighs a move, which looks in maps, against the reading of a byte.
const stepsForAMove = 30

func (p *parser) finishRound() position {
	for len(p.pending) > 0 {
		last := len(p.pending) - 1
		it := p.pending[last]
		p.pending = p.pending[:last]

		var isWhole bool
		p.moves, isWhole = it.phrase.moves(it.at, p.moves[:0])
		p.steps += stepsForAMove * (1 + len(p.moves))
		for _, m := range p.moves {
			p.join(m.callee, caller{item{it.phrase, m.then, it.call}, m.needsText})
		}
		if isWhole {
			p.end(it.call, "")
		}
	}
	return p.found
}

// join adds a caller to this round's call of a rule.
func (p *parser) join(target callee, from caller) {
	c := p.started[target]
	if c == nil {
		c = &call{records: target.records, startedIn: p.round}
		p.started[target] = c
		p.begin(target, c)
	}
	c.callers = append(c.callers, from)
	if c.endedIn == p.round {
		p.resume(c, from, "")
	}
}

func (p *parser) begin(target callee, c *call) {
	switch r := target.rule.(type) {
	case phrase:
		p.pending = append(p.pending, item{phrase: r, call: c})
	case lexeme:
		isWhole, isOpen := r.status(cursor{})
		if isOpen {
			p.found.threads = append(p.found.threads, thread{lexeme: r, call: c, except: target.except})
		}
		if isWhole {
			p.end(c, "")
		}
	}
}

func (p *parser) end(c *call, recorded string) {
	if c.endedIn == p.round {
		return
	}
	c.endedIn = p.round
	if c == p.root {
		p.found.isWhole = true
	}
	for _, to := range c.callers {
		p.resume(c, to, recorded)
	}
}

func (p *parser) resume(ended *call, to caller, recorded string) {
	if to.needsText && ended.startedIn == p.round {
		return
	}
	if ended.records {
		to.at.recorded = recorded
	}
	if !p.visited[to.item] {
		p.visited[to.item] = true
		p.pending = append(p.pending, to.item)
	}
}
