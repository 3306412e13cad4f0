package nn_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

var (
	rows, sequences, images = []int{6, 8}, []int{3, 5, 8}, []int{3, 4, 7, 6}

	halving = expr.Window{Strides: []int{2}, Pads: []int{1}}
	deep    = nn.RecurrentOptions{Layers: 2, Bidirectional: true}
)

type builder = func(m *nn.Module) nn.Layer

func fixed(layer nn.Layer) builder { return func(*nn.Module) nn.Layer { return layer } }

func continued(layer nn.Recurrent) nn.Layer {
	return func(x *expr.Var) *expr.Var {
		_, state := layer(x, nil, nn.State{})
		y, _ := layer(x, nil, state)
		return y
	}
}

func block(heads int, options nn.TransformerOptions, seen expr.AttentionOptions) builder {
	return func(m *nn.Module) nn.Layer {
		layer := nn.TransformerBlock(m, 8, heads, options)
		return func(x *expr.Var) *expr.Var { return layer(x, seen) }
	}
}

var normFirst = nn.TransformerOptions{Hidden: 6, Activation: expr.Gelu, NormFirst: true}

func crossEntropy(x *expr.Var) *expr.Var { return nn.CrossEntropy(x, expr.ArgMin(expr.Sin(x), -1)) }

// crossEntropyWith has the label -100 in place of the first two classes.
func crossEntropyWith(options nn.CrossEntropyOptions) builder {
	return fixed(func(x *expr.Var) *expr.Var {
		labels := expr.ArgMin(expr.Sin(x), -1)
		options.Ignore = []int{-100}
		return nn.CrossEntropyWith(x, expr.Where(expr.Less(labels, 2), -100, labels), options)
	})
}

var classWeights = []float32{1, 2, 0.5, 3, 0, 1, 4, 0.25}
var smoothedWeighted = nn.CrossEntropyOptions{Smoothing: 0.2, ClassWeights: classWeights}

func saturatedBinaryCrossEntropy(x *expr.Var) *expr.Var {
	return nn.BinaryCrossEntropy(expr.Mul(x, 50), expr.Sigmoid(x))
}

// layers have twins in testdata/layers.py.
var layers = map[string]struct {
	dims  []int
	build builder
}{
	"linear":         {sequences, func(m *nn.Module) nn.Layer { return nn.Linear(m, 8, 4) }},
	"linear_no_bias": {rows, func(m *nn.Module) nn.Layer { return nn.LinearNoBias(m, 8, 4) }},
	"conv1d": {sequences, func(m *nn.Module) nn.Layer {
		return nn.Conv(m, 5, 2, []int{3}, nn.ConvOptions{Window: expr.Window{Dilations: []int{2}}})
	}},
	"conv2d": {images, func(m *nn.Module) nn.Layer {
		return nn.Conv(m, 4, 6, []int{3, 2}, nn.ConvOptions{Window: halving, Groups: 2})
	}},
	"batch_norm": {images, func(m *nn.Module) nn.Layer { return nn.BatchNorm(m, 4, nn.BatchNormOptions{}) }},
	"batch_norm_nhwc": {images, func(m *nn.Module) nn.Layer {
		last := func(x *expr.Var) *expr.Var { return expr.ToLayout(x, tensor.NHWC) }
		return nn.Sequential(last, nn.BatchNorm(m, 4, nn.BatchNormOptions{}), nn.Flatten)
	}},
	"batch_norm_twice": {rows, func(m *nn.Module) nn.Layer {
		norm := nn.BatchNorm(m, 8, nn.BatchNormOptions{Epsilon: 1e-3, Momentum: 0.3})
		return nn.Sequential(norm, expr.Tanh, norm)
	}},
	"layer_norm": {sequences, func(m *nn.Module) nn.Layer { return nn.LayerNorm(m, 8, nn.NormOptions{}) }},
	"rms_norm":   {sequences, func(m *nn.Module) nn.Layer { return nn.RMSNorm(m, 8, nn.NormOptions{Epsilon: 1e-6}) }},
	"embedding": {sequences, func(m *nn.Module) nn.Layer {
		table := nn.Embedding(m, 8, 4)
		return func(x *expr.Var) *expr.Var { return expr.Mul(table(expr.ArgMax(x, -1)), expr.Slice(x, 0, 4, -1)) }
	}},
	"max_pool": {images, fixed(nn.MaxPool([]int{3}, halving))},
	"avg_pool": {images, fixed(nn.AvgPool([]int{3}, halving))},
	"lstm":     {sequences, func(m *nn.Module) nn.Layer { return continued(nn.LSTM(m, 8, 6, nn.RecurrentOptions{})) }},
	"gru":      {sequences, func(m *nn.Module) nn.Layer { return continued(nn.GRU(m, 8, 6, deep)) }},
	"lstm_packed": {sequences, func(m *nn.Module) nn.Layer {
		layer := nn.LSTM(m, 8, 6, deep)
		return func(x *expr.Var) *expr.Var {
			y, last := layer(x, expr.Ints(5, 2, 4), nn.State{})
			parts := []*expr.Var{expr.Reshape(y, -1), expr.Reshape(last.Hidden, -1), expr.Reshape(last.Cell, -1)}
			return expr.Concat(parts, 0)
		}
	}},
	"attention": {sequences, func(m *nn.Module) nn.Layer {
		attend := nn.MultiHeadAttention(m, 8, 2, nn.MultiHeadOptions{})
		return func(x *expr.Var) *expr.Var {
			mask := expr.Less(expr.Ints(0, 1, 2, 3, 4), 3)
			return attend(expr.Slice(x, 0, 2, 1), x, expr.Tanh(x), expr.AttentionOptions{Mask: mask})
		}
	}},
	"transformer":        {sequences, block(2, nn.TransformerOptions{}, expr.AttentionOptions{})},
	"transformer_causal": {sequences, block(4, normFirst, expr.AttentionOptions{Causal: true})},
	"cross_entropy":      {sequences, fixed(crossEntropy)},
	"ignored":            {sequences, crossEntropyWith(nn.CrossEntropyOptions{})},
	"smoothed":           {sequences, crossEntropyWith(nn.CrossEntropyOptions{Smoothing: 0.2})},
	"weighted":           {rows, crossEntropyWith(nn.CrossEntropyOptions{ClassWeights: classWeights})},
	"smoothed_weighted":  {sequences, crossEntropyWith(smoothedWeighted)},
	"binary":             {rows, fixed(saturatedBinaryCrossEntropy)},
	"squared_error":      {rows, fixed(func(x *expr.Var) *expr.Var { return nn.SquaredError(x, expr.Cos(x)) })},
}

// exercise returns a layer's weights and input, and then its output and gradients in
// training mode, its buffers after that, and its output in evaluation mode.
func exercise(t *testing.T, name string, mode expr.Mode) (given, got *tensorfile.File) {
	m := newModule(t, mode, 1)
	layer := layers[name].build(m)
	for _, v := range m.Params() {
		m.Initialize(v.Name(), nn.Normal(0.4))
	}
	x, buffers := m.Param("x", nn.Normal(1), layers[name].dims...), m.Buffers()[1:]
	given, got = &tensorfile.File{}, &tensorfile.File{}
	add := func(f *tensorfile.File, name string, v *expr.Var) {
		f.Tensors = append(f.Tensors, tensorfile.Named{Name: name, Tensor: eval(t, v)})
	}
	for _, v := range append(m.Params(), buffers...) {
		add(given, v.Name(), v)
	}
	var y *expr.Var
	changes := m.Training(func() { y = layer(x) })
	add(got, "y", y)
	gradients, err := expr.Grad(expr.Sum(expr.Sin(y)), m.Params()...)
	check(t, err)
	for i, v := range m.Params() {
		add(got, "gradient of "+v.Name(), gradients[i])
	}
	if changes != nil {
		step, err := expr.NewStep(changes)
		check(t, err)
		_, err = step.Run(t.Context())
		check(t, err)
	}
	for _, v := range buffers {
		add(got, v.Name(), v)
	}
	add(got, "evaluated", layer(x))
	return given, got
}

func TestLayersMatchPyTorch(t *testing.T) {
	python, folder := testenv.Python(t), t.TempDir()
	for name := range layers {
		given, _ := exercise(t, name, expr.Eager)
		check(t, tensorfile.Write(filepath.Join(folder, name+".npz"), given))
	}
	command := exec.CommandContext(t.Context(), python, "testdata/layers.py", folder)
	if printed, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, printed)
	}
	for name := range layers {
		want, err := tensorfile.Read(filepath.Join(folder, name+".want.npz"))
		check(t, err)
		for _, mode := range modes {
			t.Run(fmt.Sprint(name, "/", mode), func(t *testing.T) {
				_, got := exercise(t, name, mode)
				for _, named := range got.Tensors {
					testenv.Near(t, named.Name, named.Tensor, want.Get(named.Name), 1e-4)
				}
			})
		}
	}
}

// A model has an open batch, and is compiled before any data is seen.
func TestLayersCompileForAnyBatch(t *testing.T) {
	for name, c := range layers {
		t.Run(name, func(t *testing.T) {
			m, batch := newModule(t, expr.LazyFull, 1), eval(t, expr.RandomNormal(1, c.dims...))
			x := m.Executor().Input(tensor.Float32, append([]int{-1}, c.dims[1:]...)...).Named("x")
			model, err := expr.Compile([]*expr.Var{x}, []*expr.Var{c.build(m)(x).Named("y")})
			check(t, err)
			defer model.Close()
			got, err := model.Run(t.Context(), map[string]*tensor.Tensor{"x": batch})
			check(t, err)
			testenv.Near(t, "y", got["y"], eval(t, c.build(newModule(t, expr.Eager, 1))(expr.Const(batch))), 1e-4)
		})
	}
}
