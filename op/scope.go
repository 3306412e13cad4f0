package op

import (
	"maps"
	"slices"
	"sync"

	"github.com/skiff/skiff/tensor"
)

// Scope gives names to tensors, and sees those of its ancestors. It is safe for
// concurrent use.
//
// A scope never releases a tensor, which may have other users: it only lets go.
type Scope struct {
	parent *Scope

	mu        sync.RWMutex
	variables map[string]*tensor.Tensor
	children  map[*Scope]bool
}

// NewScope returns an empty scope with no parent.
func NewScope() *Scope { return &Scope{} }

// Child returns a new scope within s, which keeps it until it is dropped.
func (s *Scope) Child() *Scope {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.children == nil {
		s.children = map[*Scope]bool{}
	}
	child := &Scope{parent: s}
	s.children[child] = true
	return child
}

// Parent returns the scope that made s, or nil.
func (s *Scope) Parent() *Scope { return s.parent }

// Set names a tensor in s itself, and shadows any of that name in an ancestor.
// A nil tensor deletes the name.
func (s *Scope) Set(name string, t *tensor.Tensor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t == nil {
		delete(s.variables, name)
		return
	}
	if s.variables == nil {
		s.variables = map[string]*tensor.Tensor{}
	}
	s.variables[name] = t
}

// Get returns the tensor with a name, from s or the nearest ancestor that has one.
func (s *Scope) Get(name string) (*tensor.Tensor, bool) {
	t, _ := s.find(name)
	return t, t != nil
}

// find returns a variable and the scope that holds it, or nil and s.
func (s *Scope) find(name string) (*tensor.Tensor, *Scope) {
	for holder := s; holder != nil; holder = holder.parent {
		holder.mu.RLock()
		t := holder.variables[name]
		holder.mu.RUnlock()
		if t != nil {
			return t, holder
		}
	}
	return nil, s
}

// Names lists the variables of s itself, in order.
func (s *Scope) Names() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Sorted(maps.Keys(s.variables))
}

// Delete removes names from s itself, which uncovers any that they shadowed.
func (s *Scope) Delete(names ...string) {
	for _, name := range names {
		s.Set(name, nil)
	}
}

// Drop empties s and its descendants, and has its parent let go of it.
func (s *Scope) Drop() {
	s.DropChildren()
	s.mu.Lock()
	s.variables = nil
	s.mu.Unlock()
	if s.parent != nil {
		s.parent.mu.Lock()
		defer s.parent.mu.Unlock()
		delete(s.parent.children, s)
	}
}

// DropChildren drops each child of s.
func (s *Scope) DropChildren() {
	s.mu.Lock()
	children := s.children
	s.children = nil
	s.mu.Unlock()
	for child := range children {
		child.Drop()
	}
}
