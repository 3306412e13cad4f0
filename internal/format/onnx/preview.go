package onnx

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("ai.onnx.preview", define("FlexAttention", 1, flexAttention))
	register("ai.onnx.preview.training",
		define("Adagrad", 1, optimizer(1, adagrad)),
		define("Adam", 1, optimizer(2, adam)),
		define("Gradient", 1, gradient).unless(namesByReference),
		define("Momentum", 1, optimizer(1, momentum)),
	)
}

func flexAttention(n *node) value {
	dtype := n.dtype("softmax_precision", n.widen(n.in(0)).DType)
	operand := func(i int) value { return n.Cast(n.Ranked(n.in(i), 4), dtype) }
	modified := func(name string, x value) value {
		if !n.has(name) {
			return x
		}
		results := n.run(n.subgraph(name), x)
		if len(results) != 1 {
			graph.Failf("%s has %d outputs, want 1", name, len(results))
		}
		return n.ReshapeTo(n.Cast(results[0], dtype), n.Shape(x))
	}
	a := attending{q: operand(0), k: operand(1), v: operand(2), scale: n.float("scale", 0)}
	if n.has("score_mod") || n.has("prob_mod") {
		a.weigh = func(scores value) value {
			weights := n.Op(ops.Softmax{Axis: -1}, modified("score_mod", scores))
			return modified("prob_mod", weights)
		}
	}
	return n.Cast(n.attendInGroups(a), n.in(0).DType)
}

// update is what an optimiser knows of one tensor.
type update struct {
	rate, step  value
	x, gradient value // the gradient includes that of the regularisation
	state       []value
}

// optimizer converts one that keeps some tensors of state for each that it
// trains. Its rule returns the new tensor and then the new state.
func optimizer(states int, rule func(n *node, u update) []value) func(*node) []value {
	return func(n *node) []value {
		rate := n.scalar(n.in(0))
		step := n.scalar(n.in(1))
		in := n.rest(2)
		count := len(in) / (2 + states)
		if count == 0 || len(in)%(2+states) != 0 {
			graph.Failf("it has %d tensors after the rate and the step, want %d for each that it trains",
				len(in), 2+states)
		}
		outputs := make([]value, count*(1+states))
		for i, x := range in[:count] {
			u := update{rate: n.Cast(rate, x.DType), step: n.Cast(step, tensor.Float64), x: x}
			regularisation := n.Scale(x, n.float("norm_coefficient", 0))
			u.gradient = n.Add(regularisation, in[count+i])
			for s := range states {
				u.state = append(u.state, in[(2+s)*count+i])
			}
			for j, y := range rule(n, u) {
				outputs[j*count+i] = y
			}
		}
		return outputs
	}
}

// damped returns x over the root of a sum of squares.
func (n *node) damped(x, squares value) value {
	root := n.Apply(ops.Sqrt, squares)
	epsilon := ops.Like(x, n.float("epsilon", 1e-6))
	return n.Div(x, n.Add(root, epsilon))
}

// afterFirst returns 1 in the first step and a factor later, in the type of the tensor.
func (n *node) afterFirst(u update, factor value) value {
	later := n.Op(ops.Less, ops.Like(u.step, 0), u.step)
	return n.Cast(n.Where(later, factor, ops.Like(factor, 1)), u.x.DType)
}

func adagrad(n *node, u update) []value {
	decay := n.Op(ops.Unary{Fn: ops.Affine, Alpha: n.float("decay_factor", 0), Beta: 1}, u.step)
	squares := n.Add(u.state[0], n.Apply(ops.Square, u.gradient))
	rate := n.Div(u.rate, n.Cast(decay, u.x.DType))
	change := n.Mul(rate, n.damped(u.gradient, squares))
	return []value{n.Sub(u.x, change), squares}
}

func adam(n *node, u update) []value {
	alpha := n.float("alpha", 0.9)
	beta := n.float("beta", 0.999)
	mean := n.Add(n.Scale(u.state[0], alpha), n.Scale(u.gradient, 1-alpha))
	squares := n.Add(n.Scale(u.state[1], beta), n.Scale(n.Apply(ops.Square, u.gradient), 1-beta))
	filled := func(decay float64) value {
		return n.Sub(ops.Like(u.step, 1), n.Op(ops.Pow, ops.Like(u.step, decay), u.step))
	}
	biasCorrection := n.Div(n.Apply(ops.Sqrt, filled(beta)), filled(alpha))
	rate := n.Mul(u.rate, n.afterFirst(u, biasCorrection))
	x := n.Sub(u.x, n.Mul(rate, n.damped(mean, squares)))
	return []value{n.Scale(x, 1-n.float("norm_coefficient_post", 0)), mean, squares}
}

func momentum(n *node, u update) []value {
	alpha := n.need("alpha").float("alpha", 0)
	beta := n.need("beta").float("beta", 0)
	kept := n.Scale(u.state[0], alpha)
	share := n.afterFirst(u, ops.Like(u.step, beta))
	velocity := n.Add(kept, n.Mul(u.gradient, share))
	direction := choice(n, "mode", "standard", map[string]value{
		"standard": velocity, "nesterov": n.Add(u.gradient, n.Scale(velocity, alpha)),
	})
	return []value{n.Sub(u.x, n.Mul(u.rate, direction)), velocity}
}
