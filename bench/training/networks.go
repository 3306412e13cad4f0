package main

import (
	"math/rand/v2"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/optim"
	"github.com/skiff/skiff/tensor"
)

const (
	classes    = 10
	vocabulary = 1000
	batchCount = 8 // of made-up data, which steps take in turn
)

// network is a classifier. Each has a twin in bench/training_peer.py.
type network struct {
	dtype tensor.DType
	batch []int
	build func(m *nn.Module) nn.Layer
}

var networks = map[string]network{
	"mlp":         {tensor.Float32, []int{128, 784}, mlp},
	"cnn":         {tensor.Float32, []int{64, 1, 28, 28}, cnn},
	"transformer": {tensor.Int64, []int{16, 64}, transformer},
}

var optimizers = map[string]optim.TrainerOptions{
	"sgd":   {Optimizer: optim.SGD{Momentum: 0.9, WeightDecay: 1e-4}, Rate: optim.Constant(3e-3)},
	"adam":  {Optimizer: optim.Adam{}, Rate: optim.Constant(1e-4)},
	"adamw": {Optimizer: optim.AdamW{WeightDecay: 0.1}, Rate: optim.Constant(1e-4), ClipNorm: 1},
}

func mlp(m *nn.Module) nn.Layer {
	return nn.Sequential(
		nn.Linear(m.Sub("first"), 784, 512), expr.Relu,
		nn.Linear(m.Sub("second"), 512, 256), expr.Relu,
		nn.Linear(m.Sub("scores"), 256, classes),
	)
}

// cnn is that of examples/fashion without dropout, whose draws PyTorch could not match.
func cnn(m *nn.Module) nn.Layer {
	conv := nn.ConvOptions{Window: expr.Window{Pads: []int{1}}, NoBias: true}
	pool := nn.MaxPool([]int{2}, expr.Window{})
	return nn.Sequential(
		nn.Conv(m.Sub("conv1"), 1, 32, []int{3, 3}, conv),
		nn.BatchNorm(m.Sub("norm1"), 32, nn.BatchNormOptions{}), expr.Relu, pool,
		nn.Conv(m.Sub("conv2"), 32, 64, []int{3, 3}, conv),
		nn.BatchNorm(m.Sub("norm2"), 64, nn.BatchNormOptions{}), expr.Relu, pool,
		nn.Flatten,
		nn.Linear(m.Sub("hidden"), 64*7*7, 128), expr.Relu,
		nn.Linear(m.Sub("scores"), 128, classes),
	)
}

func transformer(m *nn.Module) nn.Layer {
	const length, width, heads = 64, 128, 4
	words := nn.Embedding(m.Sub("words"), vocabulary, width)
	positions := m.Param("positions", nn.Normal(0.1), length, width)
	options := nn.TransformerOptions{Activation: expr.Gelu}
	first := nn.TransformerBlock(m.Sub("first"), width, heads, options)
	second := nn.TransformerBlock(m.Sub("second"), width, heads, options)
	scores := nn.Linear(m.Sub("scores"), width, classes)
	return func(ids *expr.Var) *expr.Var {
		x := first(expr.Add(words(ids), positions), expr.AttentionOptions{})
		return scores(expr.Mean(second(x, expr.AttentionOptions{}), 1))
	}
}

// data returns batchCount batches of inputs and labels, on a new first axis. The
// inputs hint at their labels, since learning pure noise magnifies rounding errors.
func (n network) data() (inputs, labels *tensor.Tensor) {
	random := rand.New(rand.NewPCG(1, 2))
	rows := batchCount * n.batch[0]
	inputs = tensor.Zeros(n.dtype, append([]int{batchCount}, n.batch...)...)
	answers := make([]int64, rows)
	width := inputs.Shape().Size() / rows
	for row := range answers {
		answers[row] = random.Int64N(classes)
		for i := range width {
			level := random.Float32()
			if int64(i*classes/width) == answers[row] {
				level = (float32(answers[row]) + level) / classes
			}
			if n.dtype == tensor.Float32 {
				tensor.Data[float32](inputs)[row*width+i] = level
			} else {
				tensor.Data[int64](inputs)[row*width+i] = int64(level * (vocabulary - 1))
			}
		}
	}
	return inputs, tensor.Of(answers, batchCount, -1)
}
