package expr_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

// A step makes a value of two earlier ones, and fits whatever shapes they have
// or is a mistake.
var steps = []func(a, b *expr.Var) *expr.Var{
	expr.Add[*expr.Var, *expr.Var], expr.Sub[*expr.Var, *expr.Var], expr.Mul[*expr.Var, *expr.Var],
	expr.Maximum[*expr.Var, *expr.Var], expr.MatMul,
	func(a, _ *expr.Var) *expr.Var { return expr.Tanh(a) },
	func(a, _ *expr.Var) *expr.Var { return expr.Mul(a, expr.Sigmoid(a)) },
	func(a, _ *expr.Var) *expr.Var { return expr.Sub(0.5, expr.Relu(a)) },
	func(a, b *expr.Var) *expr.Var { return expr.Where(expr.Less(a, b), a, b) },
	func(a, _ *expr.Var) *expr.Var { return expr.Sum(a) },
	func(a, _ *expr.Var) *expr.Var { return expr.KeepDims(expr.Sum, a, -1) },
	func(a, _ *expr.Var) *expr.Var { return expr.Transpose(a) },
	func(a, _ *expr.Var) *expr.Var { return expr.Softmax(a, -1) },
	func(a, _ *expr.Var) *expr.Var { return expr.Sort(a, 0) },
	func(a, _ *expr.Var) *expr.Var { return expr.Slice(a, 1, expr.End, -1) },
	func(a, _ *expr.Var) *expr.Var { return expr.Split(a, []int{1, -1}, 0)[1] },
	func(a, _ *expr.Var) *expr.Var { return expr.Tile(a, expr.Ints(2, 1)) },
	func(a, b *expr.Var) *expr.Var { return expr.Concat([]*expr.Var{a, b}, -1) },
	func(a, b *expr.Var) *expr.Var { return expr.ReshapeTo(a, expr.ShapeOf(b)) },
}

type formula struct{ step, a, b int }

// follow extends values by some formulas, with nil for each that is a mistake.
func follow(values []*expr.Var, formulas []formula) []*expr.Var {
	for _, f := range formulas {
		var v *expr.Var
		_ = expr.Try(func() { v = steps[f.step](values[f.a], values[f.b]) })
		values = append(values, v)
	}
	return values
}

// Each mode must give what the reference device makes eagerly of the inputs that
// the mode is meant to see.
func TestRandomExpressions(t *testing.T) {
	reference, compared := executor(t, expr.Eager, skiff.WithDevice(device.Reference)), 0
	for seed := range uint64(1500) {
		r, mode := rand.New(rand.NewPCG(seed, 0)), modes[seed%3]
		ex, n := executor(t, mode), r.IntN(4)
		draw := func(kind int) *tensor.Tensor {
			x := tensor.Zeros(tensor.Float32, [][]int{{}, {n}, {n, n}, {n, 1}, {2, n, n}}[kind]...)
			for i := range floats(x) {
				floats(x)[i] = r.Float32()*2 - 1
			}
			return x
		}
		var kinds []int
		var inputs, seen []*expr.Var
		for i := range 3 {
			kinds = append(kinds, r.IntN(5))
			x := draw(kinds[i])
			inputs, seen = append(inputs, inputOf(t, ex, x)), append(seen, reference.Const(x))
		}
		constant := draw(r.IntN(2))
		inputs, seen = append(inputs, ex.Const(constant)), append(seen, reference.Const(constant))
		var formulas []formula
		for i := range 12 {
			formulas = append(formulas, formula{r.IntN(len(steps)), r.IntN(len(inputs) + i), r.IntN(len(inputs) + i)})
		}
		values := follow(inputs, formulas)
		for round := range 5 {
			for i, want := range follow(seen, formulas) {
				title := fmt.Sprintf("seed %d, %v, round %d, value %d", seed, mode, round, i)
				if round == 0 && (want == nil) != (values[i] == nil) {
					t.Fatalf("%s: got %v, want %v", title, values[i], want)
				}
				if values[i] == nil || i < len(inputs) || r.IntN(3) > 0 {
					continue
				}
				got, err := values[i].Eval(t.Context())
				if (err == nil) != (want != nil) {
					t.Fatalf("%s: got the error %v, want %v", title, err, want)
				}
				if err == nil {
					equal(t, got.Shape(), want.Shape())
					// A sum may cancel to nothing, so errors count against 1 as well.
					padded := func(x *expr.Var) *tensor.Tensor {
						return eval(t, expr.Pad(expr.Reshape(x, -1), []int{0}, []int{1}, 1))
					}
					testenv.Near(t, title, padded(expr.Const(got)), padded(want), 1e-4)
					compared++
				}
			}
			resize := mode != expr.LazyContent && r.IntN(2) == 0
			if resize {
				n = r.IntN(4)
			}
			for i, kind := range kinds {
				if x := draw(kind); resize || r.IntN(2) == 0 {
					check(t, inputs[i].Set(x))
					if mode != expr.Eager {
						seen[i] = reference.Const(x)
					}
				}
			}
		}
	}
	if compared < 10000 {
		t.Errorf("only %d values were compared", compared)
	}
}
