package ops_test

import (
	"math"
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	// The first outputs of SplitMix64 from the seed 0, as published. A state of 0 comes before them.
	splitMix := []uint64{0, 0xe220a8397b1dcdaf, 0x6e789e6aa1b965f4, 0x06c45d188009454f, 0xf88bb8a8724c81ec}
	uniform := func(i, bits int) float64 { return math.Ldexp(float64(splitMix[i]>>(64-bits)), -bits) }
	boxMuller := math.Sqrt(-2*math.Log(1-uniform(2, 53))) * math.Cos(2*math.Pi*uniform(3, 53))
	return []testCase{
		gives(ops.Random{DType: tensor.Float64}, in{i64(3), i64(0)}, f64(0, uniform(2, 53), uniform(4, 53))),
		gives(ops.Random{DType: tensor.Float16}, in{i64(1, 2), i64(0).as()}, f16(0, uniform(2, 11)).as(1, 2)),
		gives(ops.Random{DType: tensor.Float32, Normal: true}, in{i64(2), i64(0)}, f32(0, boxMuller)),
		gives(ops.Random{DType: tensor.Float32}, in{i64(2, 0), i64(7)}, ramp(2, 0)),
		refuses(ops.Random{DType: tensor.Int32}, in{i64(1), i64(0)}, "want a floating-point type"),
		refuses(ops.Random{DType: tensor.Float32}, in{i64(1), i32(0)}, "the seed is int32[1], want one int64"),
		refuses(ops.Random{DType: tensor.Float32}, in{i64(-1), i64(0)}, "would have the shape [-1]"),

		// These are the first numbers of NumPy's RandomState: rand for two seeds, and randn.
		gives(ops.NewDraw(0, false), in{i64(1, 2)}, f64(0.5488135039273248, 0.7151893663724195).as(1, 2)),
		gives(ops.NewDraw(42, false), in{i64()}, f64(0.3745401188473625).as()),
		gives(ops.NewDraw(0, true), in{i64(3)}, f64(1.764052345967664, 0.4001572083672233, 0.9787379841057392)),
		gives(ops.NewDraw(0, true), in{i64(0)}, f64()),
		refuses(ops.NewDraw(0, false), in{f32(1)}, "want a list of integers"),
	}
})

func numbersOf(op graph.Op, inputs ...array) []float64 {
	var arrays []*graph.Array
	for _, a := range inputs {
		arrays = append(arrays, &a.Array)
	}
	return graph.Values[float64](run(op, arrays)[0])
}

func TestRandomHasItsDistribution(t *testing.T) {
	const n = 20000
	for _, c := range []struct {
		op           ops.Random
		mean, square float64
	}{
		{ops.Random{DType: tensor.Float32}, 0.5, 1.0 / 3},
		{ops.Random{DType: tensor.BFloat16}, 0.5, 1.0 / 3},
		{ops.Random{DType: tensor.Float64, Normal: true}, 0, 1},
	} {
		values := numbersOf(c.op, i64(n), i64(1))
		var mean, square float64
		for _, x := range values {
			mean += x / n
			square += x * x / n
		}
		// The standard errors are at most 0.01.
		if math.Abs(mean-c.mean) > 0.03 || math.Abs(square-c.square) > 0.03 {
			t.Errorf("%+v has the moments %v and %v, want %v and %v", c.op, mean, square, c.mean, c.square)
		}
		if !c.op.Normal && (slices.Min(values) < 0 || slices.Max(values) >= 1) {
			t.Errorf("%+v ranges from %v to %v", c.op, slices.Min(values), slices.Max(values))
		}
		if !slices.Equal(numbersOf(c.op, i64(2, 4), i64(1)), values[:8]) {
			t.Errorf("%+v depends on more than the seed and the position", c.op)
		}
		if slices.Equal(numbersOf(c.op, i64(8), i64(2)), values[:8]) {
			t.Errorf("%+v does not depend on the seed", c.op)
		}
	}
}

// The C++ standard gives the 10,000th word of MT19937 for the seed 5489. A number takes
// two words, and ends with the top 26 bits of the second.
func TestDrawGoesOnFromRunToRun(t *testing.T) {
	draw := ops.NewDraw(5489, false)
	numbersOf(draw, i64(4999))
	got := uint64(numbersOf(draw, i64(1))[0]*(1<<53)) % (1 << 26)
	if want := uint64(4123659995 >> 6); got != want {
		t.Errorf("got %d, want %d", got, want)
	}
}
