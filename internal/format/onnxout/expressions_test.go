package onnxout_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

func operators(model *onnxpb.Model) string {
	var names []string
	for _, n := range model.Graph.Nodes {
		names = append(names, n.OpType)
	}
	return strings.Join(names, " ")
}

func TestExpressionsAndTheirGradients(t *testing.T) {
	ex, err := expr.NewExecutor(expr.LazyFull)
	check(t, err)
	defer ex.Close()
	weights := func(seed int, dims ...int) *expr.Var { return expr.Const(random(seed, dims...)) }
	x, filters := ex.Input(tensor.Float32, -1, 3, 8, 8), ex.Input(tensor.Float32, 4, 3, 3, 3)
	y := expr.Conv(x, filters, expr.ConvOptions{Window: expr.Window{Same: true}, Bias: weights(1, 4)})
	y = expr.Relu(expr.BatchNorm(y, weights(2, 4), expr.Abs(weights(3, 4)), weights(4, 4), weights(5, 4), 1e-5))
	features := expr.AvgPool(expr.MaxPool(y, []int{2, 2}, expr.Window{}), []int{2, 2}, expr.Window{})
	tokens := expr.LayerNorm(expr.Reshape(features, -1, 4, 4), nil, nil, 1e-5)
	loss := expr.Sum(expr.Mul(expr.Attention(tokens, tokens, tokens, expr.AttentionOptions{}), weights(6, 4, 4)))
	gradients, err := expr.Grad(loss, x, filters)
	check(t, err)

	var folders []string
	for i, outputs := range [][]*expr.Var{{features}, append(gradients, loss)} {
		model, err := expr.Compile([]*expr.Var{x, filters}, outputs)
		check(t, err)
		inputs := tensors{"input0": random(7, 2, 3, 8, 8), "input1": random(8, 4, 3, 3, 3)}
		folders = append(folders, agree(t, fmt.Sprint(i), model, inputs))
	}
	const want = "Conv BatchNormalization Relu MaxPool AveragePool"
	if got := operators(decode(t, filepath.Join(folders[0], "model.onnx"))); got != want {
		t.Errorf("the operators are %s, want %s", got, want)
	}
	t.Run("peers", func(t *testing.T) { runPeer(t, testenv.Python(t), "arrays", folders) })
}
