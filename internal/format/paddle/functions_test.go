package paddle

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/backend/cpu"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

// These are the edges of the operators that only programs have. TestPublicFunctions compares their usual
// results with Paddle's.

var nan, inf, minusZero = math.NaN(), math.Inf(1), math.Copysign(0, -1)

func reals(elements ...float64) value { return ops.Filled(tensor.Float32, elements, len(elements)) }

func truths(elements ...float64) value { return ops.Filled(tensor.Bool, elements, len(elements)) }

func shaped(x value, dims ...int) value {
	return ops.Filled(x.DType, graph.Values[float64](x.Data), dims...)
}

// operands fills an operator's input slots in order.
func operands(name string, values []value) slots {
	in := slots{}
	for i, v := range values {
		if v != nil {
			in[Lookup(name).Inputs[i].Name] = []value{v}
		}
	}
	return in
}

// evaluate returns all of an operator's outputs, in order.
func evaluate(t *testing.T, name string, in []value, given attrs) (results []*tensor.Tensor, err error) {
	defer graph.Catch(&err)
	o := Lookup(name)
	all, err := o.Complete(given)
	graph.Check(err)
	built := o.Build(&ops.Builder{}, operands(name, in), all)
	var values []value
	for _, slot := range o.Outputs {
		values = append(values, built.Outputs[slot.Name]...)
	}
	return computed(t, values...)
}

func computed(t *testing.T, values ...value) ([]*tensor.Tensor, error) {
	eager := exec.NewEager(exec.Config{Backend: cpu.Backend(), Threads: 1, Budget: 1 << 20})
	outputs := generic.Map(values, func(v value) graph.Output { return graph.Output{Value: v} })
	arrays, err := eager.Evaluate(t.Context(), graph.New(nil, outputs), nil)
	return generic.Map(arrays, (*graph.Array).Tensor), err
}

type list = []value

func TestEdgesOfOperators(t *testing.T) {
	odd, image := reals(nan, inf, -inf, 0), shaped(reals(1, 2, 3, 4), 1, 1, 2, 2)
	points := func(coordinates ...float64) value { return shaped(reals(coordinates...), 1, 1, len(coordinates)/2, 2) }
	row := func(pixels ...float64) value { return shaped(reals(pixels...), 1, 1, 1, len(pixels)) }
	ones := []int{1, 1}
	patches := attrs{"kernel_sizes": []int{2, 2}, "strides": ones, "dilations": ones, "paddings": []int{0, 1, 0, 0}}
	for _, c := range []struct {
		name  string
		in    list
		attrs attrs
		want  list
	}{
		{"isnan_v2", list{odd}, nil, list{truths(1, 0, 0, 0)}},
		{"isinf_v2", list{odd}, nil, list{truths(0, 1, 1, 0)}},
		{"isfinite_v2", list{ops.Ints(math.MinInt, math.MaxInt)}, nil, list{truths(1, 1)}},
		{"elementwise_fmax", list{reals(nan, 1, nan), reals(2, nan, nan)}, nil, list{reals(2, 1, nan)}},
		{"copysign", list{reals(1, -2), reals(minusZero, 0)}, nil, list{reals(-1, 2)}},
		{"nextafter", list{reals(0), reals(-1)}, nil, list{reals(-math.SmallestNonzeroFloat32)}},
		{
			"atan2", list{reals(0, 0, -inf), reals(0, minusZero, inf)}, nil,
			list{reals(0, math.Pi, -math.Pi/4)},
		},
		{"expm1", list{reals(1e-20)}, nil, list{reals(1e-20)}},
		{"round", list{reals(1.25, 1.75)}, attrs{"decimals": 1}, list{reals(1.2, 1.8)}},
		{"round", list{reals(250, 351)}, attrs{"decimals": -2}, list{reals(200, 400)}},
		{"bitwise_right_shift", list{ops.Ints(-8, -8, 8), ops.Ints(1, 64, -1)}, nil, list{ops.Ints(-4, -1, 0)}},
		{"equal_all", list{ops.Ints(1), ops.Ints(1, 1)}, nil, list{shaped(truths(0))}},
		{"logsumexp", list{reals(1000, 1000)}, nil, list{shaped(reals(1000 + math.Ln2))}},
		{"logsumexp", list{reals(-inf, -inf)}, nil, list{shaped(reals(-inf))}},
		{"logcumsumexp", list{reals(-inf, -inf, 0, 0)}, nil, list{reals(-inf, -inf, 0, math.Ln2)}},
		{
			"cumprod", list{ops.Ints(2, 3, 4)}, attrs{"dim": 0, "exclusive": true, "reverse": true},
			list{ops.Ints(12, 4, 1)},
		},
		{"cumprod", list{reals()}, attrs{"dim": 0}, list{reals()}},
		{"cummax", list{reals(1, 1, 0, nan, 5)}, nil, list{reals(1, 1, 1, nan, nan), ops.Ints(0, 1, 1, 3, 3)}},
		{"cummin", list{ops.Int(7)}, nil, list{ops.Int(7), ops.Int(0)}},
		{"mode", list{reals(3, 1, 3, 1, 2)}, nil, list{shaped(reals(1)), ops.Int(3)}},
		{"median", list{reals(4, 1, 3, 2)}, nil, list{reals(2.5), shaped(ops.Ints(3, 2), 1, 2)}},
		{"median", list{reals(4, nan, nan)}, attrs{"mode": "min"}, list{reals(nan), ops.Ints(1)}},
		{"nanmedian", list{reals(4, nan, 2)}, attrs{"mode": "min"}, list{reals(2), ops.Ints(2)}},
		{"searchsorted", list{reals(1, 2, 2), reals(0, 2, 3)}, attrs{"right": true}, list{ops.Ints(0, 3, 3)}},
		{
			"unique", list{ops.Ints(5, 2, 5)}, nil,
			list{ops.Ints(5, 2), ops.Ints(0, 1), ops.Ints(0, 1, 0), ops.Ints(2, 1)},
		},
		{"unique_consecutive", list{ops.Ints()}, nil, list{ops.Ints(), ops.Ints(), ops.Ints()}},
		{"bincount", list{ops.Ints()}, attrs{"minlength": 2}, list{ops.Ints(0, 0)}},
		{"histogram", list{reals(-1, 0, 1, 2, nan)}, attrs{"bins": 2, "max": 2}, list{ops.Ints(1, 2)}},
		{"histogram", list{reals(5, 5)}, attrs{"bins": 3}, list{ops.Ints(0, 2, 0)}},
		{"linspace", list{reals(3), reals(5), ops.Ints(1)}, nil, list{reals(3)}},
		{"linspace", list{reals(3), reals(5), ops.Ints(0)}, nil, list{reals()}},
		{"linspace", list{reals(0.9), reals(10), ops.Ints(4)}, attrs{"dtype": 3}, list{ops.Ints(0, 3, 6, 10)}},
		{"repeat_interleave", list{reals(1, 2, 3), ops.Ints(0, 2, 1)}, nil, list{reals(2, 2, 3)}},
		{"repeat_interleave", list{reals(1, 2), ops.Ints(0, 0)}, nil, list{reals()}},
		{"repeat_interleave", list{reals(), ops.Ints()}, nil, list{reals()}},
		{
			"put_along_axis", list{ops.Ints(9, 9, 9), ops.Ints(-1, 2), ops.Ints(-4, 1)},
			attrs{"Axis": 0, "Reduce": "mean", "Include_self": false}, list{ops.Ints(9, 9, -2)},
		},
		{"scatter", list{reals(9, 9), ops.Ints(1, 1), reals(2, 3)}, attrs{"overwrite": false}, list{reals(9, 5)}},
		{"index_put", list{reals(1, 2), truths(0, 0), reals(7)}, nil, list{reals(1, 2)}},
		{"diagonal", list{shaped(image, 2, 2)}, attrs{"offset": 5}, list{reals()}},
		{"diag_v2", list{reals(7)}, attrs{"offset": -1, "padding_value": 2}, list{shaped(reals(2, 2, 7, 2), 2, 2)}},
		{"grid_sampler", list{image, points(0, 0, 2, -1, 9, 9)}, nil, list{row(2.5, 1, 0)}},
		{"grid_sampler", list{image, points(2, -1, 9, 9)}, attrs{"padding_mode": "border"}, list{row(2, 4)}},
		{"unfold", list{image}, patches, list{shaped(reals(0, 1, 1, 2, 0, 3, 3, 4), 1, 4, 2)}},
		{
			"bicubic_interp_v2", list{row(1, 2, 3)},
			attrs{"out_h": 1, "out_w": 1, "align_corners": false}, list{row(0.90625)},
		},
		{
			"linear_interp_v2", list{shaped(reals(1, 2, 3), 1, 1, 3)},
			attrs{"out_w": 1, "align_corners": false, "align_mode": 0}, list{shaped(reals(2), 1, 1, 1)},
		},
		{
			"conv3d", list{shaped(image, 1, 1, 2, 1, 2), shaped(reals(1, 10), 1, 1, 2, 1, 1)},
			attrs{"paddings": []int{1, 0, 0, 0, 0, 0}}, list{shaped(reals(10, 20, 31, 42), 1, 1, 2, 1, 2)},
		},
		{
			"max_pool2d_with_index", list{row(5, 5, 5)}, attrs{"ksize": []int{1, 2}, "adaptive": true},
			list{row(5, 5), ops.Filled(tensor.Int32, []int64{0, 1}, 1, 1, 1, 2)},
		},
		{"nll_loss", list{shaped(reals(1, 2), 1, 2), ops.Ints(-100)}, nil, list{shaped(reals(0)), shaped(reals(0))}},
		{"fake_quantize_dequantize_abs_max", list{reals(0, 0)}, nil, list{reals(0, 0), reals(0)}},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := evaluate(t, c.name, c.in, c.attrs)
			if err != nil {
				t.Fatal(err)
			}
			want, err := computed(t, c.want...)
			if err != nil || len(got) != len(want) {
				t.Fatalf("got %d outputs, want %d: %v", len(got), len(want), err)
			}
			for i := range want {
				testenv.Near(t, fmt.Sprint("output ", i), got[i], want[i], 1e-6)
			}
		})
	}
}

func TestRefusalsOfOperators(t *testing.T) {
	pair, image := reals(1, 2), shaped(reals(1, 2, 3, 4), 1, 1, 2, 2)
	ones := []int{1, 1}
	for _, c := range []struct {
		name  string
		in    list
		attrs attrs
		want  string
	}{
		{"repeat_interleave", list{pair, ops.Ints(2, -1)}, nil, "a count of repeats is negative"},
		{"repeat_interleave", list{pair, ops.Ints(1, 1, 1)}, nil, "broadcast"},
		{"put_along_axis", list{pair, ops.Ints(2), pair}, attrs{"Axis": 0}, "index 2 is out of range"},
		{"put_along_axis", list{pair, ops.Ints(0), pair}, attrs{"Axis": 0, "Reduce": "median"}, `"Reduce"`},
		{"bincount", list{ops.Ints(1, -1)}, nil, "cannot count a negative number"},
		{"histogram", list{reals(inf)}, nil, "not finite"},
		{"histogram", list{pair}, attrs{"min": 1}, "min 1 is not below max 0"},
		{"linspace", list{reals(0), reals(1), ops.Ints(-1)}, nil, "the count is negative"},
		{"range_v2", list{reals(0), reals(1), reals(0)}, nil, "the step is 0"},
		{"kthvalue", list{pair}, attrs{"k": 3}, "3"},
		{"cross", list{pair, pair}, nil, "an axis of length 3"},
		{"diagonal", list{image}, attrs{"axis1": 1, "axis2": -3}, "repeat one"},
		{"crop_tensor", list{pair}, attrs{"shape": []int{2}, "offsets": []int{1}}, "goes past"},
		{"shard_index", list{ops.Ints(4)}, attrs{"index_num": 4, "nshards": 2, "shard_id": 0}, "want 0 to 3"},
		{"grid_sampler", list{image, shaped(reals(0, 0, 0), 1, 1, 1, 3)}, nil, "a coordinate for each spatial axis"},
		{"grid_sampler", list{image, image}, attrs{"mode": "bicubic"}, `"mode"`},
		{"unfold", list{image}, attrs{"kernel_sizes": []int{3, 3}, "strides": ones, "dilations": ones}, "larger than"},
		{"conv3d", list{image, image}, nil, "want 5 dimensions"},
		{"antialiased_interp", list{image}, attrs{"out_h": 1, "out_w": 1}, "align_corners is not supported"},
		{"nll_loss", list{shaped(pair, 1, 2), ops.Ints(-1)}, nil, "the id -1 is out of range"},
	} {
		if _, err := evaluate(t, c.name, c.in, c.attrs); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %q", c.name, err, c.want)
		}
	}
}

func TestSpecialFunctions(t *testing.T) {
	logGamma := func(x float64) float64 {
		y, _ := math.Lgamma(x)
		return y
	}
	// I_v(x)·exp(-|x|) is the mean of exp(x·cos θ - |x|)·cos(vθ) over a circle.
	bessel := func(order float64) func(float64) float64 {
		return func(x float64) (mean float64) {
			const points = 512
			for i := range points {
				angle := 2 * math.Pi * float64(i) / points
				mean += math.Exp(x*math.Cos(angle)-math.Abs(x)) * math.Cos(order*angle) / points
			}
			return mean
		}
	}
	wide := []float64{-40.5, -15.1, -2.3, -0.01, 0.001, 0.5, 3, 14.9, 15.1, 300}
	for name, c := range map[string]struct {
		want func(float64) float64
		at   []float64
	}{
		"lgamma": {logGamma, wide}, "i0e": {bessel(0), wide}, "i1e": {bessel(1), wide},
		"erfinv": {math.Erfinv, []float64{-1, -0.99999, -0.3, 0, 1e-9, 1e-4, 0.9, 1}},
		"expm1":  {math.Expm1, []float64{-50, -1e-12, 1e-5, 3, 700}},
	} {
		for _, x := range c.at {
			got, err := evaluate(t, name, list{ops.Scalar(tensor.Float64, x)}, nil)
			if err != nil {
				t.Fatal(err)
			}
			testenv.Near(t, fmt.Sprint(name, " of ", x), got[0], tensor.Of([]float64{c.want(x)}), 1e-11)
		}
	}
}
