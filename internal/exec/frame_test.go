package exec

import (
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

var build ops.Builder

// rows returns an input of any number of rows.
func rows(width int) *graph.Value {
	return new(graph.Scope).Input("x", graph.TensorType(tensor.Float32, graph.Unknown, graph.Int(width)))
}

func frameOf(t *testing.T, b *backend.Backend, x, y *graph.Value) *Frame {
	t.Helper()
	return frameFor(t, b, graph.New([]*graph.Value{x}, []graph.Output{{Value: y}}))
}

func frameFor(t *testing.T, b *backend.Backend, g *graph.Graph) *Frame {
	t.Helper()
	plan, err := NewPlan(g, Config{Backend: b, Threads: 1, Budget: memory.DefaultBudget()})
	if err != nil {
		t.Fatal(err)
	}
	return plan.Acquire()
}

// compute returns a frame's output, and how many of its steps were copies.
func compute(t *testing.T, f *Frame, x *graph.Array) (y *tensor.Tensor, copies int) {
	t.Helper()
	f.In[0], f.Out[0] = *x, graph.Array{}
	f.Observe = func(e Event) {
		if e.Kernel == "copy" {
			copies++
		}
	}
	if err := f.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	return f.Out[0].Tensor(), copies
}

func ramp(height, width int) *graph.Array {
	values := make([]float32, height*width)
	for i := range values {
		values[i] = float32(i%23)/8 - 1
	}
	return graph.ArrayOf(values, height, width)
}

func tanh(x *graph.Value) *graph.Value { return build.Apply(ops.Tanh, x) }

// dense cannot write over its input.
func dense(x *graph.Value) *graph.Value {
	return build.Op(ops.MatMul{}, x, graph.Const(ramp(x.Dims[x.Rank()-1].Int(), 16)))
}

func TestCopiesAndArena(t *testing.T) {
	type value = *graph.Value
	for _, c := range []struct {
		name    string
		formula func(x value) value
		copies  int
		arena   int // in values of the input's size
	}{
		{"the producer writes the output", tanh, 0, 0},
		{"an input that is an output", func(x value) value { return x }, 1, 0},
		{"reshapes", func(x value) value { return build.Reshape(tanh(build.Reshape(x, -1, 4)), -1) }, 0, 0},
		{"a slice of rows", func(x value) value { return tanh(build.Slice(x, 0, 1, 3)) }, 0, 0},
		{"a slice of columns", func(x value) value { return dense(build.Slice(x, 1, 4, 12)) }, 0, 0},
		{"transposed heads", func(x value) value {
			heads := build.Transpose(build.Reshape(x, -1, 2, 8), 1, 0, 2)
			return build.Op(ops.Attention{Scale: 1}, heads, heads, heads)
		}, 0, 0},
		{"a transposed last axis", func(x value) value { return tanh(build.Transpose(x, 1, 0)) }, 1, 1},
		{"a concat of rows", func(x value) value { return build.Concat(0, tanh(x), dense(x)) }, 0, 0},
		{"nested concats of columns", func(x value) value {
			return dense(build.Concat(1, build.Concat(1, dense(x), dense(x)), dense(x)))
		}, 0, 3},
		{"a concat of one value twice", func(x value) value { y := tanh(x); return build.Concat(0, y, y) }, 1, 0},
		{"element-wise steps work in place", func(x value) value { return dense(tanh(tanh(tanh(dense(x))))) }, 0, 1},
		{"products take turns", func(x value) value { return dense(dense(dense(dense(dense(x))))) }, 0, 2},
		{"a skipped value stays", func(x value) value {
			y := tanh(x)
			return build.Add(dense(dense(dense(y))), y)
		}, 0, 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			x := rows(16)
			y := c.formula(x)
			f, reference := frameOf(t, cpu.Backend(), x, y), frameOf(t, backend.Reference(), x, y)
			var arena uintptr
			for i, height := range []int{8, 8, 4} {
				in := ramp(height, 16)
				got, copies := compute(t, f, in)
				want, _ := compute(t, reference, in)
				testenv.Near(t, "y", got, want, 1e-4)
				wantBytes := c.arena * len(in.Bytes)
				if copies != c.copies || f.arena.top != wantBytes {
					t.Errorf("%d copies in an arena of %d bytes, want %d in %d",
						copies, f.arena.top, c.copies, wantBytes)
				}
				if i > 0 && memory.Address(f.arena.memory.bytes) != arena {
					t.Errorf("run %d has a new arena", i)
				}
				arena = memory.Address(f.arena.memory.bytes)
			}
		})
	}
}

func TestShapesThatDependOnData(t *testing.T) {
	x := rows(1)
	flat := build.Reshape(build.Scale(x, 2), -1)
	kept := build.Op(ops.Gather{}, flat, build.Reshape(build.Op(ops.NonZero{}, flat), -1))
	f := frameOf(t, cpu.Backend(), x, build.Concat(0, build.Apply(ops.Neg, kept), flat))
	for _, c := range [][2][]float32{
		{{1, 0, 3}, {-2, -6, 2, 0, 6}},
		{{0, 0, 0}, {0, 0, 0}},
		{{1, 2, 3}, {-2, -4, -6, 2, 4, 6}},
	} {
		got, _ := compute(t, f, graph.ArrayOf(c[0], 3, 1))
		testenv.Near(t, "y", got, tensor.Of(c[1], len(c[1])), 0)
	}
}

// The input's shape stays the same, so the last binding must not be trusted.
func TestShapeThatIsAnInput(t *testing.T) {
	x := rows(2)
	named := ops.Builder{Origin: "the reshape"}
	y := named.Op(ops.Reshape{}, graph.Const(ramp(2, 3)), build.Cast(build.Reshape(x, 2), tensor.Int64))
	f := frameOf(t, cpu.Backend(), x, y)
	for _, dims := range [][]int{{3, 2}, {1, 6}} {
		got, _ := compute(t, f, graph.ArrayOf([]float32{float32(dims[0]), float32(dims[1])}, 1, 2))
		testenv.Near(t, "y", got, tensor.Of(ramp(2, 3).Floats(), dims...), 0)

		f.In[0], f.Out[0] = *graph.ArrayOf([]float32{4, 4}, 1, 2), graph.Array{}
		if err := f.Run(t.Context()); err == nil || !strings.HasPrefix(err.Error(), "the reshape: ") {
			t.Errorf("a shape that does not fit gives %v", err)
		}
	}
}
