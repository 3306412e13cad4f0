package formula

import (
	"math"
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/backend/cpu"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func numbers(dims []int, elements ...float64) value {
	return ops.Filled(tensor.Float64, elements, dims...)
}

func list(elements ...float64) value { return numbers([]int{len(elements)}, elements...) }

// holds checks the elements of a value that follows from constants.
func holds(t *testing.T, v value, want ...float64) {
	t.Helper()
	eager := exec.NewEager(exec.Config{Backend: cpu.Backend(), Threads: 1, Budget: 1 << 20})
	results, err := eager.Evaluate(t.Context(), graph.New(nil, []graph.Output{{Value: v}}), nil)
	if err != nil {
		t.Fatal(err)
	}
	isNear := func(a, b float64) bool { return a == b || math.Abs(a-b) < 1e-12 }
	if got := graph.Values[float64](results[0]); !slices.EqualFunc(got, want, isNear) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestActivations(t *testing.T) {
	b := new(ops.Builder)
	holds(t, Celu(b, list(-2, 3), 2), 2*math.Expm1(-1), 3)
	holds(t, Shrink(b, list(-2, -1, 1, 2), 1, 0.5), -1.5, 0, 0, 1.5)
}

func TestLogSumExpCannotOverflow(t *testing.T) {
	x := numbers([]int{2, 2}, 1000, 1000, math.Inf(-1), math.Inf(-1))
	holds(t, LogSumExp(new(ops.Builder), x, ops.Ints(1), false), 1000+math.Ln2, math.Inf(-1))
}

func TestScan(t *testing.T) {
	b, x := new(ops.Builder), list(1, 2, 3, 4, 5)
	s := Scan{Combine: (*ops.Builder).Mul, Identity: ops.Like(x, 1)}
	holds(t, s.Along(b, x, ops.Ints(0)), 1, 2, 6, 24, 120)
	s.Exclusive, s.Reverse = true, true
	holds(t, s.Along(b, x, ops.Ints(0)), 120, 60, 20, 5, 1)
	holds(t, s.Along(b, list(), ops.Ints(0)))
}

func TestColumnsAndBack(t *testing.T) {
	b, block := new(ops.Builder), ops.Ints(2)
	w := ops.Window{Strides: []int{1}, Dilations: []int{2}, Pads: []int{1, 0}}
	columns := Im2Col(b, numbers([]int{1, 1, 4}, 1, 2, 3, 4), block, w)
	holds(t, columns, 0, 1, 2, 2, 3, 4)
	holds(t, Col2Im(b, columns, ops.Ints(4), block, w), 1, 4, 3, 4) // two windows have the second pixel
}

func TestGroups(t *testing.T) {
	b, x := new(ops.Builder), list(5, 5, 2, 5)
	firstsInverseCounts := func(g Groups) value { return b.Concat(0, g.Firsts, g.Inverse, g.Counts) }
	holds(t, firstsInverseCounts(Unique(b, x, 0, true)), 2, 0, 1, 1, 0, 1, 1, 3)
	holds(t, firstsInverseCounts(Unique(b, x, 0, false)), 0, 2, 0, 0, 1, 0, 3, 1)
	holds(t, firstsInverseCounts(Runs(b, x, 0)), 0, 2, 3, 0, 0, 1, 2, 2, 1, 1)
}

func TestSamplingOnAShiftedGrid(t *testing.T) {
	b, image := new(ops.Builder), numbers([]int{1, 1, 1, 3}, 1, 2, 4)
	halfAPixelRight := numbers([]int{1, 2, 3}, 1, 0, 0.5, 0, 1, 0)
	grid := AffineGrid(b, halfAPixelRight, b.Shape(image), true)
	for beyond, last := range map[ops.PadMode]float64{ops.PadConstant: 2, ops.PadEdge: 4, ops.PadReflect: 3} {
		s := Sampler{Interpolation: ops.Linear, Beyond: beyond, Aligned: true}
		holds(t, s.Sample(b, image, s.Coordinates(b, image, grid)), 1.5, 3, last)
	}
}
