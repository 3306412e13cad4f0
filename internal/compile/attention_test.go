package compile_test

import (
	"math"
	"testing"

	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// attention is over two heads of 5 queries and 5 keys.
func attention(scores tap, axis int, shares tap) func(net) value {
	return func(n net) value {
		return n.attend(n.Input(1, 2, 5, 4), n.Input(1, 2, 5, 4), n.Input(1, 2, 5, 4), scores, axis, shares)
	}
}

func (n net) attend(q, k, v value, scores tap, axis int, shares tap) value {
	product := n.Div(n.matMul(q, n.Transpose(k, 0, 1, 3, 2)), number(2))
	return n.matMul(shares(n, n.Op(ops.Softmax{Axis: axis}, scores(n, product))), v)
}

func added(n net, scores value) value { return n.Add(n.Input(1, 1, 1, 5), scores) }

// replaced puts a number for the scores of later keys.
func replaced(by float64) tap {
	return func(n net, scores value) value {
		positions := ops.Ints(0, 1, 2, 3, 4)
		return n.Op(ops.Where{}, n.Op(ops.LessOrEqual, positions, n.Reshape(positions, 5, 1)), scores, number(by))
	}
}

// projected is attention whose heads come of products with weights.
func projected(crossed bool, query tap) func(net) value {
	return func(n net) value {
		heads := func(x value, inner tap) value {
			y := inner(n, n.Add(n.matMul(x, n.Weights(8, 8)), n.Weights(8)))
			return n.Transpose(n.Reshape(y, 1, 5, 2, 4), 0, 2, 1, 3)
		}
		x := n.Input(1, 5, 8)
		q := heads(x, query)
		if crossed {
			x = n.Input(1, 5, 8)
		}
		return n.Transpose(n.attend(q, heads(x, untouched), heads(x, untouched), untouched, -1, untouched), 0, 2, 1, 3)
	}
}

// parted is DeBERTa's attention, whose heads are in the batch but for the softmax.
func parted(n net) value {
	hide := func(n net, scores value) value {
		biased := n.Reshape(n.Add(scores, n.Input(1, 2, 5, 5)), 2, 1, 5, 5)
		return replaced(-math.MaxFloat32)(n, biased)
	}
	return attention(hide, -1, func(n net, shares value) value { return n.Reshape(shares, 1, 2, 5, 5) })(n)
}

// windowed has a mask that hides whole panels of keys at both ends, and all of them from the last queries.
func windowed(n net) value {
	const queries, keys, reach = 260, 200, 9
	mask := make([]float64, queries*keys)
	for i := range mask {
		if distance := i/keys - i%keys; distance < -reach || distance > reach {
			mask[i] = -math.MaxFloat32
		}
	}
	in := []value{n.Input(2, queries, 4), n.Input(2, keys, 4), n.Input(2, keys, 70)}
	return n.Op(ops.Attention{Scale: 1}, append(in, ops.Filled(tensor.Float32, mask, queries, keys))...)
}

func TestAttention(t *testing.T) {
	guarded := func(n net, shares value) value {
		return n.Op(ops.Where{}, n.Op(ops.NotEqual, shares, shares), number(0), shares)
	}
	addedTwice := func(n net, scores value) value { return added(n, n.Add(scores, n.Input(2, 5, 5))) }
	checkExamples(t, []example{
		{"plain", attention(untouched, -1, untouched), "Attention"},
		{"an added mask", attention(added, 3, untouched), "Attention"},
		{"a bias and a mask", attention(addedTwice, -1, untouched), "Add Attention"},
		{"heads in the batch", parted, "Reshape Where Reshape Attention"},
		{"a window", windowed, "Attention"},
		{"a causal mask", attention(replaced(-math.MaxFloat32), -1, untouched), "Attention"},
		{"a guard against NaN", attention(added, -1, guarded), "Attention"},
		{"scores replaced by a mild number", attention(replaced(-1), -1, untouched), "MatMul Div+Where Softmax MatMul"},
		{"softmax over the queries", attention(untouched, 2, untouched), "MatMul Div Softmax MatMul"},
		{"shares that are an output", attention(added, -1, exposed), "MatMul Div+Add Softmax MatMul"},
		{"scores that are reused", attention(reused, -1, untouched), "MatMul Div Softmax Softmax MatMul"},
		{"joined projections", projected(false, untouched),
			"MatMul+Bias Split Reshape Transpose Reshape Reshape Transpose Transpose Attention"},
		{"queries of another input", projected(true, untouched),
			"MatMul+Bias Reshape Transpose MatMul+Bias MatMul+Bias Reshape Reshape Transpose Transpose Attention"},
		{"queries that are an output", projected(false, exposed),
			"MatMul+Bias Reshape Transpose MatMul+Bias Split Reshape Reshape Transpose Transpose Attention"},
	})
}
