package jinja

// scope is a part of the source that has variables of its own: the template, or the body of a tag other than if.
type scope struct {
	parent    *scope
	variables map[string]*variable
	slots     int

	// These are for the parser.
	openIfs int
	inLoop  bool            // whether break and continue may be used
	catches map[string]bool // for a macro: which of caller, varargs and kwargs its body reads before it sets them
}

// variable is a name that a scope reads or sets.
type variable struct {
	name  string
	scope *scope
	slot  int       // -1 if the scope never sets it
	outer *variable // the same name in the nearest scope around that has it

	isRead bool

	// setFirst means that the scope's first use of the name sets it, outside any if. In the outermost scope that has
	// the name, this hides the caller's variable from the start, even from a loop that runs earlier.
	setFirst bool
}

func (s *scope) variable(name string) *variable {
	v := s.variables[name]
	if v == nil {
		v = &variable{name: name, scope: s, slot: -1}
		s.variables[name] = v
	}
	return v
}

func (s *scope) read(name string) *variable {
	s.noteSpecial(name, true)
	v := s.variable(name)
	v.isRead = true
	return v
}

func (s *scope) set(name string) *variable {
	s.noteSpecial(name, false)
	return s.declare(name)
}

// declare makes room for a variable's value.
func (s *scope) declare(name string) *variable {
	isNew := s.variables[name] == nil
	v := s.variable(name)
	if isNew {
		v.setFirst = s.openIfs == 0
	}
	if v.slot < 0 {
		v.slot = s.slots
		s.slots++
	}
	return v
}

// noteSpecial tells the macros around about the first use of a name that changes which arguments they take.
func (s *scope) noteSpecial(name string, isRead bool) {
	if name != "caller" && name != "varargs" && name != "kwargs" {
		return
	}
	for ; s != nil; s = s.parent {
		if _, seen := s.catches[name]; !seen && s.catches != nil {
			s.catches[name] = isRead
		}
	}
}

// link finds each variable's outer one, once the whole template is parsed.
func (s *scope) link() {
	for name, v := range s.variables {
		for around := s.parent; around != nil && v.outer == nil; around = around.parent {
			v.outer = around.variables[name]
		}
		if v.outer != nil && v.isRead {
			v.outer.isRead = true
		}
	}
}

// frame holds the values of one run of a scope.
type frame struct {
	scope  *scope
	parent *frame
	slots  []slot
	kept   bool // a value refers to it
}

type slot struct {
	value any
	isSet bool
}

func (r *renderer) enter(s *scope, parent *frame) *frame {
	r.step(2)
	r.allocate(1+s.slots, itemSize)
	return &frame{scope: s, parent: parent, slots: make([]slot, s.slots)}
}

func (r *renderer) leave(f *frame) {
	if !f.kept {
		r.release(1+len(f.slots), itemSize)
	}
}

// reset makes a frame new for the next turn of a loop.
func (r *renderer) reset(f *frame) {
	r.step(1 + len(f.slots)/8)
	clear(f.slots)
}

// keep says that a value refers to the frame, whose memory must then stay counted.
func (f *frame) keep() {
	for ; f != nil && !f.kept; f = f.parent {
		f.kept = true
	}
}

func (f *frame) set(v *variable, value any) {
	f.slots[v.slot] = slot{value, true}
}

// read returns a variable's value in the nearest frame that has set it, or else self, the caller's or a global.
func (r *renderer) read(v *variable, f *frame) any {
	for {
		for f.scope != v.scope {
			r.step(1)
			f = f.parent
		}
		if v.slot >= 0 && f.slots[v.slot].isSet {
			return f.slots[v.slot].value
		}
		if v.outer == nil {
			break
		}
		v = v.outer
	}
	if v.name == "self" {
		return templateSelf{}
	}
	if !v.setFirst {
		r.scan(v.name)
		if value, ok := r.variables[v.name]; ok {
			return value
		}
		if body, ok := globals[v.name]; ok {
			return function{name: v.name, body: body}
		}
	}
	return undefined{name: v.name}
}
