package onnx_test

import (
	"math"
	"slices"
	"testing"

	"github.com/skiff/skiff"
	. "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

const draws = 20000

// runsOf returns the output y of each of some runs of one model.
func runsOf(t *testing.T, runs int, nodes ...Part) (results [][]float64) {
	t.Helper()
	m, err := skiff.LoadBytes(Model(17, append(nodes, OutputOf("y", nil))...))
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	for range runs {
		out, err := m.Run(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		y := graph.FromTensor(out["y"])
		results = append(results, graph.Values[float64](&y))
	}
	return results
}

func TestRandomOperatorsHaveTheirMoments(t *testing.T) {
	seed, shape := Attr("seed", float32(1)), Attr("shape", []int{draws})
	quarters := Initializer("x", tensor.Of(slices.Repeat([]float32{0.25}, draws), draws))
	for name, c := range map[string]struct {
		parts          []Part
		mean, variance float64
	}{
		"uniform": {parts(
			Node("RandomUniform", "", "y", seed, shape, Attr("low", float32(2)), Attr("high", float32(8))),
		), 5, 3},
		"normal": {parts(
			Node("RandomNormal", "", "y", seed, shape, Attr("mean", float32(-1)), Attr("scale", float32(2))),
		), -1, 4},
		"uniform like": {parts(quarters, Node("RandomUniformLike", "x", "y", seed)), 0.5, 1.0 / 12},
		"normal like":  {parts(quarters, Node("RandomNormalLike", "x", "y", seed, Attr("dtype", 11))), 0, 1},
		"bernoulli":    {parts(quarters, Node("Bernoulli", "x", "y", seed)), 0.25, 3.0 / 16},
		"dropout": {parts(
			quarters, Initializer("ratio", tensor.Scalar[float32](0.75)), Initializer("on", tensor.Scalar(true)),
			Node("Dropout", "x ratio on", "y", Attr("seed", 1)),
		), 0.25, 3.0 / 16},
		"multinomial": {parts(
			Initializer("x", floats(0, float32(math.Inf(-1)), float32(math.Log(3))).Reshape(1, 3)),
			Node("Multinomial", "x", "y", seed, Attr("sample_size", draws)),
		), 1.5, 0.75},
		"two nodes are not merged": {parts(
			Node("RandomNormal", "", "a", shape), Node("RandomNormal", "", "b", shape), Node("Sub", "a b", "y"),
		), 0, 2},
	} {
		var mean, variance float64
		for _, x := range runsOf(t, 1, c.parts...)[0] {
			mean += x / draws
			variance += (x - c.mean) * (x - c.mean) / draws
		}
		if math.Abs(mean-c.mean) > 7*math.Sqrt(c.variance/draws) || math.Abs(variance/c.variance-1) > 0.08 {
			t.Errorf("%s: the mean is %v and the variance %v, want %v and %v", name, mean, variance, c.mean, c.variance)
		}
	}
}

// The numbers are those of numpy.random.RandomState(0).
func TestASeedFixesTheSeriesOfRuns(t *testing.T) {
	for operator, want := range map[string][]float64{
		"RandomUniform": {0.5488135, 0.71518937, 0.60276338},
		"RandomNormal":  {1.76405235, 0.40015721, 0.97873798},
	} {
		node := Node(operator, "", "y", Attr("seed", float32(0)), Attr("shape", []int{1}))
		for i, got := range runsOf(t, len(want), node) {
			if math.Abs(got[0]-want[i]) > 1e-6 {
				t.Errorf("%s: run %d gives %v, want %v", operator, i, got[0], want[i])
			}
		}
	}
}
