package models

import (
	"errors"
	"fmt"
	"strings"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Dense is the config of sentence-transformers' module of that name: a linear layer and an activation, which
// follow the pooling.
type Dense struct {
	Inputs     int    `json:"in_features"`
	Outputs    int    `json:"out_features"`
	Bias       bool   `json:"bias"`
	Activation string `json:"activation_function"`
	Residual   bool   `json:"use_residual"`
}

// DenseDefaults are what a Dense module's config need not state.
var DenseDefaults = Dense{Bias: true, Activation: "torch.nn.Tanh"}

// torchActivations are by the names of PyTorch's classes. The identity has no operator.
var torchActivations = map[string]graph.Op{
	"Identity": nil, "Tanh": ops.Unary{Fn: ops.Tanh}, "ReLU": ops.Relu, "GELU": ops.Unary{Fn: ops.Gelu},
	"SiLU": ops.Unary{Fn: ops.Silu}, "Sigmoid": ops.Unary{Fn: ops.Sigmoid},
}

// Import returns the module's network from the weights in a folder. Its one input and its one output
// have a row for each vector.
func (c Dense) Import(folder *format.Folder) (_ *format.Model, err error) {
	defer folder.Rest()
	defer graph.Catch(&err)
	within("in_features", c.Inputs, 1, maxSize)
	within("out_features", c.Outputs, 1, maxSize)
	class := c.Activation[strings.LastIndex(c.Activation, ".")+1:]
	activation, known := torchActivations[class]
	if !known || !strings.HasPrefix(c.Activation, "torch.") {
		return nil, fmt.Errorf("the activation_function %.80q: %w", c.Activation, errors.ErrUnsupported)
	}
	weights := checkpoint.OpenTensors(folder, checkpoint.Weights, "")
	return layers.Build("Dense", weights, func(m module) { c.forward(m, activation) }), nil
}

func (c Dense) forward(m module, activation graph.Op) {
	x := m.Input("vectors", tensor.Float32, graph.Unknown, graph.Int(c.Inputs))
	y := m.In("linear").Project(x, c.Outputs, c.Bias)
	if activation != nil {
		y = m.Op(activation, y)
	}
	if c.Residual {
		if c.Inputs != c.Outputs {
			x = m.In("residual").Project(x, c.Outputs, false)
		}
		y = m.Add(y, x)
	}
	m.Output("projected", y)
}
