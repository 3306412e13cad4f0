package nn

import (
	"cmp"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

// Attention lets queries [batch, queries, width] attend to keys and values [batch,
// keys, width]. A mask broadcasts to [batch, heads, queries, keys], and is true
// where a key is seen, which is the opposite of PyTorch's MultiheadAttention.
type Attention func(queries, keys, values *expr.Var, options expr.AttentionOptions) *expr.Var

// MultiHeadOptions are the settings of [MultiHeadAttention]. The zero value is the usual.
type MultiHeadOptions struct {
	// NoBias leaves both biases out.
	NoBias bool
}

// MultiHeadAttention has the parameters in_proj_weight [3·width, width] and
// in_proj_bias, for queries, keys and values in turn, and a linear layer out_proj.
func MultiHeadAttention(m *Module, width, heads int, options MultiHeadOptions) Attention {
	const op = "MultiHeadAttention"
	if heads < 1 || width%heads != 0 {
		panic(misuse(op, "cannot cut a width of %d into %d heads", width, heads))
	}
	weight := m.Param("in_proj_weight", Xavier, 3*width, width)
	var bias *expr.Var
	var output Layer
	if options.NoBias {
		bias = expr.Zeros(tensor.Float32, 3*width)
		output = LinearNoBias(m.Sub("out_proj"), width, width)
	} else {
		bias = m.Param("in_proj_bias", Constant(0), 3*width)
		output = Linear(m.Sub("out_proj"), width, width)
		m.Initialize("out_proj.bias", Constant(0))
	}
	return func(queries, keys, values *expr.Var, seen expr.AttentionOptions) *expr.Var {
		parts := []*expr.Var{queries, keys, values}
		for _, x := range parts {
			needLength(op, x, -1, weight, 1)
			if x.Rank() != 3 {
				panic(misuse(op, "an input is %v, want [batch, length, %d]", typeOf(x), width))
			}
		}
		if queries == keys && keys == values {
			projected := expr.Add(project(op, queries, weight), bias)
			parts = expr.SplitEqual(projected, 3, -1)
		} else {
			weights := expr.SplitEqual(weight, 3, 0)
			biases := expr.SplitEqual(bias, 3, 0)
			for i, x := range parts {
				parts[i] = expr.Add(project(op, x, weights[i]), biases[i])
			}
		}
		for i, x := range parts {
			parts[i] = expr.Transpose(reshapeEnd(x, 1, heads, width/heads), 0, 2, 1, 3)
		}
		mixed := expr.Attention(parts[0], parts[1], parts[2], seen)
		joined := reshapeEnd(expr.Transpose(mixed, 0, 2, 1, 3), 2, width)
		return output(joined)
	}
}

// TransformerOptions are the settings of [TransformerBlock].
type TransformerOptions struct {
	// Hidden is the width inside the feed-forward part. Zero means 4·width.
	Hidden int
	// Activation is that of the feed-forward part. Nil means Relu.
	Activation Layer
	// Dropout applies after the attention, the activation and the feed-forward part,
	// but not to the attention's probabilities.
	Dropout float64
	// NormFirst normalises the input of each part, and not its sum with the output.
	NormFirst bool
}

// Block is a layer over [batch, length, width] that takes the options of an [Attention].
type Block func(x *expr.Var, options expr.AttentionOptions) *expr.Var

// TransformerBlock is self-attention and a feed-forward part, each with a residual
// sum and a layer norm. Like PyTorch's TransformerEncoderLayer, it has the layers
// self_attn, linear1, linear2, norm1 and norm2.
func TransformerBlock(m *Module, width, heads int, options TransformerOptions) Block {
	hidden := cmp.Or(options.Hidden, 4*width)
	dropout := Dropout(m, options.Dropout)
	if options.Activation == nil {
		options.Activation = expr.Relu
	}
	attend := MultiHeadAttention(m.Sub("self_attn"), width, heads, MultiHeadOptions{})
	linear1 := Linear(m.Sub("linear1"), width, hidden)
	linear2 := Linear(m.Sub("linear2"), hidden, width)
	feedForward := Sequential(linear1, options.Activation, dropout, linear2)
	norm1 := LayerNorm(m.Sub("norm1"), width, NormOptions{})
	norm2 := LayerNorm(m.Sub("norm2"), width, NormOptions{})
	residual := func(x *expr.Var, part, norm Layer) *expr.Var {
		if options.NormFirst {
			y := part(norm(x))
			return expr.Add(x, dropout(y))
		}
		y := dropout(part(x))
		return norm(expr.Add(x, y))
	}
	return func(x *expr.Var, seen expr.AttentionOptions) *expr.Var {
		x = residual(x, func(x *expr.Var) *expr.Var { return attend(x, x, x, seen) }, norm1)
		return residual(x, feedForward, norm2)
	}
}
