package graph

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/skiff/skiff/tensor"
)

func symbols() (a, b, c Dim) {
	dims := new(Scope).Input("x", TensorType(tensor.Float32, Named("a"), Named("b"), Named("c"))).Dims
	return dims[0], dims[1], dims[2]
}

// A formula is a Dim, and the integer that it should be for some lengths.
type formula struct {
	dim     Dim
	text    string
	value   int64
	defined bool
}

var arithmetic = []struct {
	name    string
	dims    func(d, e Dim) Dim
	numbers func(x, y int64) (result int64, defined bool)
}{
	{"add", Dim.Add, func(x, y int64) (int64, bool) { return x + y, true }},
	{"sub", Dim.Sub, func(x, y int64) (int64, bool) { return x - y, true }},
	{"mul", Dim.Mul, func(x, y int64) (int64, bool) { return x * y, true }},
	{"div", Dim.Div, func(x, y int64) (int64, bool) { return int64(math.Floor(float64(x) / float64(y))), y > 0 }},
	{"ceil", Dim.CeilDiv, func(x, y int64) (int64, bool) { return int64(math.Ceil(float64(x) / float64(y))), y > 0 }},
	{"min", Dim.Min, func(x, y int64) (int64, bool) { return min(x, y), true }},
	{"max", Dim.Max, func(x, y int64) (int64, bool) { return max(x, y), true }},
	{"broadcast", Dim.Broadcast, func(x, y int64) (int64, bool) {
		if x == 1 {
			return y, y >= 0
		}
		return x, x >= 0 && (x == y || y == 1)
	}},
}

func randomFormula(r *rand.Rand, depth int, dims []Dim, lengths []int64) formula {
	if depth == 0 || r.IntN(5) == 0 {
		if i := r.IntN(len(dims) + 2); i < len(dims) {
			return formula{dims[i], dims[i].String(), lengths[i], true}
		}
		n := r.Int64N(9) - 2
		return formula{Int(n), fmt.Sprint(n), n, true}
	}
	op := arithmetic[r.IntN(len(arithmetic))]
	x := randomFormula(r, depth-1, dims, lengths)
	y := randomFormula(r, depth-1, dims, lengths)
	value, defined := op.numbers(x.value, y.value)
	text := fmt.Sprintf("%s(%s, %s)", op.name, x.text, y.text)
	return formula{op.dims(x.dim, y.dim), text, value, defined && x.defined && y.defined}
}

func TestDimsAgreeWithIntegers(t *testing.T) {
	const cases = 30_000
	a, b, c := symbols()
	r, compared := rand.New(rand.NewPCG(1, 2)), 0
	for range cases {
		lengths := []int64{r.Int64N(3), r.Int64N(6), r.Int64N(40)}
		x, y := randomFormula(r, 3, []Dim{a, b, c}, lengths), randomFormula(r, 2, []Dim{a, b, c}, lengths)
		if !x.defined || x.dim == Unknown {
			continue
		}
		compared++
		if got := x.dim.Substitute(func(s Source) Dim { return Int(lengths[s.Axis]) }); got != Int(x.value) {
			t.Fatalf("%s became %v, which at %v is %v, want %d", x.text, x.dim, lengths, got, x.value)
		}
		wrong := x.dim.Equal(y.dim) && x.value != y.value ||
			x.dim.Differs(y.dim) && x.value == y.value ||
			x.dim.AtLeast(y.dim) && x.value < y.value
		if y.defined && wrong {
			t.Fatalf("%s and %s are compared wrongly: at %v they are %d and %d",
				x.text, y.text, lengths, x.value, y.value)
		}
	}
	if compared < cases/3 {
		t.Errorf("only %d of %d formulas were compared", compared, cases)
	}
}

func TestEqualFormulasAreRecognised(t *testing.T) {
	a, b, c := symbols()
	two := Int(2)
	for i, pair := range [][2]Dim{
		{a.Add(b).Mul(a.Sub(b)), a.Mul(a).Sub(b.Mul(b))},
		{Product([]Dim{a, b, Int(384)}).Div(b.Mul(Int(32))), a.Mul(Int(12))},
		{a.Add(b).Sub(b), a},
		{a.Div(two).Div(two), a.Div(Int(4))},
		{a.Mul(two).Add(Int(1)).Div(two), a},
		{a.Min(b).Min(c), c.Min(a).Min(b)},
		{a.Add(b).Max(a), a.Add(b)},
		{a.Min(Int[int64](math.MaxInt64)), a},
		{a.Broadcast(b).Broadcast(a), b.Broadcast(a)},
		{a.Min(Int(512)).Broadcast(a), a},
	} {
		if !pair[0].Equal(pair[1]) {
			t.Errorf("pair %d: %v is not %v", i, pair[0], pair[1])
		}
	}
	if other, _, _ := symbols(); a.Equal(other) || Unknown.Equal(Unknown) {
		t.Error("symbols of two graphs, or two unknowns, are equal")
	}
}

func TestWhatHasNoValueIsUnknown(t *testing.T) {
	a, b, _ := symbols()
	most, least, intricate := Int[int64](math.MaxInt64), Int[int64](math.MinInt64), a
	for range 100 {
		intricate = intricate.Mul(a.Add(b))
	}
	for i, d := range []Dim{
		most.Add(Int(1)), least.Sub(Int(1)),
		most.Mul(Int(2)), least.Mul(Int(-1)), Int(-1).Mul(least), a.Mul(most).Add(a),
		a.Div(Int(0)), Int(2).Broadcast(Int(3)), Unknown.Min(a), intricate,
	} {
		if d != Unknown {
			t.Errorf("formula %d is %v, want it unknown", i, d)
		}
	}
}
