package exec

import (
	"errors"
	"testing"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

// countingCopier counts the elements that it copies.
type countingCopier struct{ elements int }

func (c *countingCopier) Copy(_ *ops.Workspace, r *ops.Region, dst, src *graph.Array) {
	c.elements += r.Size()
	r.Copy(dst, src)
}

// Each case gives its first output the very memory of its input, which is [4, 16].
func TestOutputsOverInputs(t *testing.T) {
	type value = *graph.Value
	const size = 4 * 16
	// written puts a row in one slot, taking the input as pages.
	written := func(pages value) value {
		row := graph.Const(graph.ArrayOf(ramp(1, 16).Floats(), 1, 1, 16))
		return build.Reshape(build.Op(ops.WritePages{}, build.Reshape(pages, 2, 1, 2, 16), row, ops.Ints(3)), 4, 16)
	}
	for _, c := range []struct {
		name    string
		formula func(x value) []value
		// detours says that the result is made elsewhere, and copied at the end.
		detours bool
		copied  int // elements, by steps
	}{
		{"the input itself", func(x value) []value { return []value{x} }, true, size},
		{"an element-wise step", func(x value) []value { return []value{tanh(x)} }, false, 0},
		{"a product", func(x value) []value { return []value{dense(x)} }, true, 0},
		{"a product once the input is dead", func(x value) []value { return []value{dense(dense(x))} }, false, 0},
		{"an input that is read first", func(x value) []value {
			old := dense(x)
			return []value{tanh(x), old}
		}, false, 0},
		{"an input that is read later", func(x value) []value { return []value{tanh(x), dense(x)} }, true, 0},
		{"a reversal", func(x value) []value { return []value{build.Reverse(x, 0)} }, true, size},
		{"a row that is broadcast", func(x value) []value {
			return []value{build.Add(x, build.Slice(x, 0, 0, 1))}
		}, true, 0},
		{"an update", func(x value) []value { return []value{written(x)} }, false, 0},
		{"an update that is read", func(x value) []value {
			pages := written(x)
			return []value{pages, dense(pages)}
		}, false, 0},
		{"an update of what is read later", func(x value) []value { return []value{written(x), dense(x)} }, true, size},
	} {
		t.Run(c.name, func(t *testing.T) {
			x := new(graph.Scope).Input("x", graph.TensorType(tensor.Float32, graph.Int(4), graph.Int(16)))
			outputs := generic.Map(c.formula(x), func(v value) graph.Output { return graph.Output{Value: v} })
			g := graph.New([]value{x}, outputs)
			apart := frameFor(t, backend.Reference(), g)
			apart.In[0] = *ramp(4, 16)
			over := frameFor(t, cpu.Backend(), g)
			copier := &countingCopier{}
			over.workspace.Copier = copier
			over.In[0] = *ramp(4, 16)
			over.Out[0] = over.In[0]
			if err := errors.Join(apart.Run(t.Context()), over.Run(t.Context())); err != nil {
				t.Fatal(err)
			}

			testenv.Near(t, "an input that is no output", apart.In[0].Tensor(), ramp(4, 16).Tensor(), 0)
			testenv.Near(t, "the input's memory", over.In[0].Tensor(), apart.Out[0].Tensor(), 1e-5)
			for i := range over.Out {
				testenv.Near(t, "an output", over.Out[i].Tensor(), apart.Out[i].Tensor(), 1e-5)
			}
			detours := over.values[over.plan.firstResult()].block.detoured
			if detours != c.detours || copier.elements != c.copied {
				t.Errorf("a detour: %v, and %d elements copied; want %v and %d",
					detours, copier.elements, c.detours, c.copied)
			}
		})
	}
}

// markBoth gives its two inputs with their first elements negated. It writes no others.
type markBoth struct{}

func (markBoth) Infer(r *graph.Rule) {
	r.Declare(tensor.Float32, tensor.Float32)
	r.ShapeLike(0, 0)
	r.ShapeLike(1, 1)
}

func (markBoth) Run(c *ops.Call) {
	for _, out := range c.Out {
		out.Floats()[0] *= -1
	}
}

func TestTwoOutputsThatUpdateTheirInputs(t *testing.T) {
	b := &backend.Backend{Place: cpu.Backend().Place, Host: &backend.Table{}}
	backend.Add[markBoth](b.Host, func(*graph.Node, *backend.Setup) *backend.Kernel {
		newRunner := func() backend.Runner { return plain{markBoth{}} }
		return &backend.Kernel{Name: "mark", Aliases: backend.UpdatesFirstTwoInputs, New: newRunner}
	}, tensor.Float32)
	for _, c := range []struct {
		name string
		// from are the inputs that the step takes, and into those whose memory the outputs are given.
		from, into []int
		copied     int // elements, by steps
	}{
		{"new memory", []int{0, 1}, nil, 4},
		{"in place", []int{0, 1}, []int{0, 1}, 0},
		{"only the first in place", []int{0, 1}, []int{0}, 2},
		{"crossed", []int{0, 1}, []int{1, 0}, 4},
		{"one input for both", []int{0, 0}, []int{0, 1}, 4},
	} {
		t.Run(c.name, func(t *testing.T) {
			pair := graph.TensorType(tensor.Float32, graph.Int(2))
			in := []*graph.Value{new(graph.Scope).Input("x", pair), new(graph.Scope).Input("y", pair)}
			out := build.Node(markBoth{}, in[c.from[0]], in[c.from[1]])
			f := frameFor(t, b, graph.New(in, []graph.Output{{Value: out[0]}, {Value: out[1]}}))
			copier := &countingCopier{}
			f.workspace.Copier = copier
			f.In[0], f.In[1] = *graph.ArrayOf([]float32{1, 2}, 2), *graph.ArrayOf([]float32{3, 4}, 2)
			for output, input := range c.into {
				f.Out[output] = f.In[input]
			}
			if err := f.Run(t.Context()); err != nil {
				t.Fatal(err)
			}
			marked := [][]float32{{-1, 2}, {-3, 4}}
			for output, input := range c.from {
				testenv.Near(t, "an output", f.Out[output].Tensor(), tensor.Of(marked[input], 2), 0)
			}
			if copier.elements != c.copied {
				t.Errorf("%d elements were copied, want %d", copier.elements, c.copied)
			}
		})
	}
}
