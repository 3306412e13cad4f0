package onnx

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// These are taken apart, and the compiler fuses what suits its own kernels.
func init() {
	register("com.microsoft",
		define("Gelu", 1, unary(ops.Gelu)),
		define("BiasGelu", 1, func(n *node) value { return n.Apply(ops.Gelu, n.Add(n.in(0), n.in(1))) }),
		define("FastGelu", 1, func(n *node) value { return n.Apply(ops.GeluTanh, n.Plus(n.in(0), n.optional(1))) }),
		define("GemmFastGelu", 1, gemmFastGelu),
		define("QuickGelu", 1, quickGelu),
		define("BiasSplitGelu", 1, biasSplitGelu),
		define("BiasAdd", 1, func(n *node) value { return n.Add(n.Add(n.in(0), n.in(1)), n.in(2)) }),

		define("FusedConv", 1, fusedConv),
		define("NhwcConv", 1, nhwcConv),
		define("FusedGemm", 1, func(n *node) value { return n.activatedByName(gemm(n)) }),
		define("FusedMatMul", 1, fusedMatMul),
		define("TransposeMatMul", 1, fusedMatMul),
		define("FusedMatMulActivation", 1, func(n *node) value { return n.activatedByName(fusedMatMul(n)) }),
	)
}

func gemmFastGelu(n *node) value {
	product := n.apply(ops.MatMul{}, 2)
	return n.Apply(ops.GeluTanh, n.Plus(product, n.optional(2)))
}

func quickGelu(n *node) value {
	x := n.in(0)
	alpha := n.float("alpha", 1.702)
	silu := n.Apply(ops.Silu, x)
	gate := n.Apply(ops.Sigmoid, n.Scale(x, alpha))
	return generic.Pick(alpha == 1, silu, n.Mul(x, gate))
}

func biasSplitGelu(n *node) value {
	biased := n.Add(n.in(0), n.in(1))
	halves := n.Node(ops.Split{Axis: -1, Parts: 2}, biased)
	return n.Mul(halves[0], n.Apply(ops.Gelu, halves[1]))
}

func fusedConv(n *node) value {
	y := n.Plus(n.convolve(n.conv()), n.optional(3))
	return n.activated(y, n.floats("activation_params"))
}

func nhwcConv(n *node) value {
	y := n.Op(n.conv(), n.in(0), n.channelsFirst(n.in(1)))
	return n.Plus(y, n.optional(2))
}

// activated applies the node's activation, with parameters in the order in which
// the standard's operator lists them.
func (n *node) activated(x value, parameters []float32) value {
	at := func(i int, fallback float32) float64 {
		if i < len(parameters) && !math.IsNaN(float64(parameters[i])) {
			return float64(parameters[i])
		}
		return float64(fallback)
	}
	activation := choice(n, "activation", "", map[string]ops.Unary{
		"": {}, "Relu": ops.Relu, "Tanh": {Fn: ops.Tanh}, "Sigmoid": {Fn: ops.Sigmoid},
		"Softplus": {Fn: ops.Softplus}, "Softsign": {Fn: ops.Softsign},
		"LeakyRelu":       {Fn: ops.LeakyRelu, Alpha: at(0, 0.01)},
		"ThresholdedRelu": {Fn: ops.ThresholdedRelu, Alpha: at(0, 1)},
		"Elu":             {Fn: ops.Elu, Alpha: at(0, 1)},
		"Clip":            {Fn: ops.Clip, Alpha: at(0, -math.MaxFloat32), Beta: at(1, math.MaxFloat32)},
		"HardSigmoid":     {Fn: ops.HardSigmoid, Alpha: at(0, 0.2), Beta: at(1, 0.5)},
		"HardSwish":       {Fn: ops.HardSwish, Alpha: 1.0 / 6, Beta: 0.5},
		"ScaledTanh":      {Fn: ops.ScaledTanh, Alpha: at(0, 1), Beta: at(1, 1)},
	})
	return n.Op(activation, x)
}

// activatedByName is activated for a node with an attribute for each parameter.
func (n *node) activatedByName(x value) value {
	switch n.text("activation", "") {
	case "Selu":
		elu := n.Op(ops.Unary{Fn: ops.Elu, Alpha: n.float("activation_alpha", 1.6732632)}, x)
		return n.Scale(elu, n.float("activation_gamma", 1.050701))
	case "ParametricSoftplus":
		scaled := n.Scale(x, n.float("activation_beta", 1))
		return n.Scale(n.Apply(ops.Softplus, scaled), n.float("activation_alpha", 1))
	case "Softmax":
		return n.Op(ops.Softmax{Axis: n.int("activation_axis", -1)}, x)
	}
	unstated := float32(math.NaN())
	alpha := float32(n.float("activation_alpha", unstated))
	beta := float32(n.float("activation_beta", unstated))
	return n.activated(x, []float32{alpha, beta})
}

func fusedMatMul(n *node) value {
	operand := func(i int, side string) value {
		x := n.in(i)
		if n.flag("transBatch" + side) {
			if x.KnownRank() < 3 {
				graph.Failf("transBatch%s needs a batch, but the input is %v", side, x.Type)
			}
			x = n.MoveAxis(x, x.Rank(), 0, -2)
		}
		if n.flag("trans"+side) && x.KnownRank() > 1 {
			x = n.MoveAxis(x, x.Rank(), -1, -2)
		}
		return x
	}
	product := n.Op(ops.MatMul{}, operand(0, "A"), operand(1, "B"))
	return n.times(product, n.float("alpha", 1))
}
