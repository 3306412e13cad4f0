package op_test

import (
	"slices"
	"testing"

	"github.com/skiff/skiff/op"
)

func TestScopesShadow(t *testing.T) {
	root := scopeOf(variables{"a": floats(1), "b": floats(2)})
	child := root.Child()
	child.Set("a", floats(3))
	child.Set("c", floats(4))
	holds(t, get(t, child.Child(), "a"), 3)
	holds(t, get(t, child, "b"), 2)
	holds(t, get(t, root, "a"), 1)
	_, found := root.Get("c")
	if found || child.Parent() != root || root.Parent() != nil || !slices.Equal(child.Names(), []string{"a", "c"}) {
		t.Errorf("the root has %v, and the child %v", root.Names(), child.Names())
	}
	child.Delete("a", "b")
	holds(t, get(t, child, "a"), 1)
	holds(t, get(t, child, "b"), 2)
}

func TestDroppingScopes(t *testing.T) {
	root, x := op.NewScope(), floats(1)
	first, second := root.Child(), root.Child()
	all := []*op.Scope{root, first, second, first.Child(), second.Child()}
	for _, s := range all {
		s.Set("x", x)
	}
	expect := func(want ...int) {
		t.Helper()
		for i, s := range all {
			if len(s.Names()) != want[i] {
				t.Errorf("scope %d has %v", i, s.Names())
			}
		}
	}
	first.Drop()
	expect(1, 0, 1, 0, 1)
	root.DropChildren()
	expect(1, 0, 0, 0, 0)
	holds(t, x, 1)
}
