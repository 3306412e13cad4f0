package exec

import (
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/device"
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

func frameOf(t *testing.T, place device.Place, x, y *graph.Value, states ...graph.State) *Frame {
	t.Helper()
	g := graph.New([]*graph.Value{x}, []graph.Output{{Value: y}}, states...)
	plan, err := NewPlan(g, Config{Place: place, Threads: 1, Budget: memory.DefaultBudget()})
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
			f, reference := frameOf(t, device.CPU, x, y), frameOf(t, device.Reference, x, y)
			var arena uintptr
			for i, height := range []int{8, 8, 4} {
				in := ramp(height, 16)
				got, copies := compute(t, f, in)
				want, _ := compute(t, reference, in)
				testenv.Near(t, "y", got, want, 1e-4)
				if copies != c.copies || f.arena.top != c.arena*len(in.Bytes) {
					t.Errorf("%d copies in an arena of %d bytes, want %d in %d", copies, f.arena.top, c.copies, c.arena*len(in.Bytes))
				}
				if i > 0 && memory.Address(f.arena.memory.bytes) != arena {
					t.Errorf("run %d has a new arena", i)
				}
				arena = memory.Address(f.arena.memory.bytes)
			}
		})
	}
}

func TestStateIsUpdatedInPlace(t *testing.T) {
	x, sum := rows(2), rows(2)
	// The output is the old state, so it must be read before the new is written.
	next := build.Add(sum, x)
	f := frameOf(t, device.CPU, x, build.Apply(ops.Neg, sum), graph.State{Current: sum, Next: next})
	held := []float32{1, 2}
	f.States[0] = graph.ArrayOf(held, 1, 2)
	for range 3 {
		want := tensor.Of([]float32{-held[0], -held[1]}, 1, 2)
		got, _ := compute(t, f, graph.ArrayOf([]float32{10, 20}, 1, 2))
		testenv.Near(t, "y", got, want, 0)
	}
	if !slices.Equal(held, []float32{31, 62}) || &f.States[0].Floats()[0] != &held[0] {
		t.Errorf("the state is %v, and its first memory holds %v", f.States[0].Floats(), held)
	}
}

// countingCopier counts the elements that it copies.
type countingCopier struct{ elements int }

func (c *countingCopier) Copy(_ *ops.Workspace, r *ops.Region, dst, src *graph.Array) {
	c.elements += r.Size()
	r.Copy(dst, src)
}

func TestStateGrowsWithoutCopying(t *testing.T) {
	const steps, width = 256, 2
	x, cache := rows(width), rows(width)
	next := build.Concat(0, cache, x)
	f := frameOf(t, device.CPU, x, build.Reduce(ops.Sum, next, 0), graph.State{Current: cache, Next: next})
	copier := &countingCopier{}
	f.workspace.Copier, f.States[0] = copier, ramp(0, width)
	var want []float32
	for step := range steps {
		want = append(want, float32(step), 1)
		got, _ := compute(t, f, graph.ArrayOf(want[len(want)-width:], 1, width))
		testenv.Near(t, "the sums", got, tensor.Of([]float32{float32(step * (step + 1) / 2), float32(step + 1)}, 1, width), 0)
	}
	testenv.Near(t, "the state", f.States[0].Tensor(), tensor.Of(want, steps, width), 0)
	// Each row is copied in once, and less than once more as the capacity doubles.
	if copier.elements < len(want) || copier.elements > 2*len(want) {
		t.Errorf("%d elements were copied for a state of %d", copier.elements, len(want))
	}
}

func TestShapesThatDependOnData(t *testing.T) {
	x := rows(1)
	flat := build.Reshape(build.Scale(x, 2), -1)
	kept := build.Op(ops.Gather{}, flat, build.Reshape(build.Op(ops.NonZero{}, flat), -1))
	f := frameOf(t, device.CPU, x, build.Concat(0, build.Apply(ops.Neg, kept), flat))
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
	f := frameOf(t, device.CPU, x, y)
	for _, dims := range [][]int{{3, 2}, {1, 6}} {
		got, _ := compute(t, f, graph.ArrayOf([]float32{float32(dims[0]), float32(dims[1])}, 1, 2))
		testenv.Near(t, "y", got, tensor.Of(ramp(2, 3).Floats(), dims...), 0)

		f.In[0], f.Out[0] = *graph.ArrayOf([]float32{4, 4}, 1, 2), graph.Array{}
		if err := f.Run(t.Context()); err == nil || !strings.HasPrefix(err.Error(), "the reshape: ") {
			t.Errorf("a shape that does not fit gives %v", err)
		}
	}
}
