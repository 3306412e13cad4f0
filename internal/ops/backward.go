package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
)

// The operators here are those that only gradients need.

// Detach gives its input, and passes no gradient back.
type Detach struct{ Identity }

// FilterGradient is the gradient of a convolution's filters. Its inputs are the
// images, the gradient of the result, and the shape of the filters.
type FilterGradient struct{ Conv Conv }

func (o FilterGradient) Infer(r *graph.Rule) {
	r.Tensors(3, 3)
	r.Declare(needFloat(r.In[0].DType))
	if !r.Counted(2) {
		return
	}
	r.Shape(0, r.Contents(2))
	forward := graph.Rule{In: []graph.Type{r.In[0], r.Out[0]}}
	forward.Apply(o.Conv)
	mustMatch(r.In[1], forward.Out[0])
}

// mustMatch fails if a gradient is known not to be like its value.
func mustMatch(gradient, of graph.Type) {
	if gradient.DType != of.DType || gradient.Ranked && of.Ranked &&
		!graph.MayEqual(gradient.Dims, of.Dims) {
		graph.Failf("the gradient is %v, want %v", gradient, of)
	}
}

// Sweeps returns the window along each spatial axis.
func (o FilterGradient) Sweeps(c *Call) []Sweep {
	return o.Conv.sweeps(c.In[0].Dims, c.In[1].Dims, c.Out[0].Dims[2:])
}

func (o FilterGradient) Run(c *Call) {
	x := load[float64](c, c.In[0])
	g := load[float64](c, c.In[1])
	dims := c.Out[0].Dims
	sweeps := o.Sweeps(c)
	outputs := dims[0]
	depth := dims[1]
	taps := graph.Size(dims[2:])
	groups := o.Conv.Groups
	produce(c, c.Out[0], func(y []float64) {
		clear(y)
		for pixel := range len(g) / outputs {
			graph.Check(c.Context.Err())
			eachTap(sweeps, pixel, func(tap, input int) {
				for out, factor := range g[pixel*outputs:][:outputs] {
					for channel, value := range x[(input*groups+out/(outputs/groups))*depth:][:depth] {
						y[(out*depth+channel)*taps+tap] += factor * value
					}
				}
			})
		}
	})
}

// Unpool is the gradient of a Pool's input, from that of its result, the input and
// the result. Of equal maxima, the first takes it all.
type Unpool struct{ Pool Pool }

func (o Unpool) Name() string { return o.Pool.Name() + "Gradient" }

func (o Unpool) Infer(r *graph.Rule) {
	r.Tensors(3, 3)
	r.Declare(needFloat(r.SameDType(0)))
	if o.Pool.Fn != Maximum && o.Pool.Fn != Mean && o.Pool.Fn != Sum {
		graph.Failf("%s has no gradient", o.Pool.Name())
	}
	if !r.ShapeLike(0, 1) {
		return
	}
	forward := graph.Rule{In: r.In[1:2]}
	forward.Apply(o.Pool)
	mustMatch(r.In[0], forward.Out[0])
	mustMatch(r.In[2], forward.Out[0])
}

// Sweeps returns the window along each spatial axis.
func (o Unpool) Sweeps(c *Call) []Sweep {
	return o.Pool.sweeps(c.In[1].Dims, c.In[0].Dims, o.Pool.Kernel)
}

func (o Unpool) Run(c *Call) {
	g := load[float64](c, c.In[0])
	x := load[float64](c, c.In[1])
	y := load[float64](c, c.In[2])
	sweeps := o.Sweeps(c)
	channels := c.In[1].Dims[len(sweeps)+1]
	left := Scratch[float64](c.Workspace, channels)
	produce(c, c.Out[0], func(sums []float64) {
		clear(sums)
		for pixel := range len(g) / channels {
			count, rest := 1, pixel
			for _, s := range slices.Backward(sweeps) {
				count = count * o.Pool.Count(s, rest%s.Out)
				rest = rest / s.Out
			}
			copy(left, g[pixel*channels:])
			eachTap(sweeps, pixel, func(_, input int) {
				for i, share := range left {
					switch at := input*channels + i; {
					case o.Pool.Fn != Maximum:
						sums[at] += share / float64(generic.Pick(o.Pool.Fn == Mean, count, 1))
					case x[at] == y[pixel*channels+i]:
						sums[at], left[i] = sums[at]+share, 0
					}
				}
			})
		}
	})
}

// NormGradient is the gradient of the input of a Norm that has no scale or bias,
// from that input and the gradient of the result.
type NormGradient struct{ Norm Norm }

func (o NormGradient) Name() string { return o.Norm.Name() + "Gradient" }

func (o NormGradient) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	o.Norm.Infer(r)
	mustMatch(r.In[1], r.In[0])
}

func (o NormGradient) Expand(b *Builder, in []Value) []Value {
	return inFloat32(b, in, func(in []Value) Value {
		axes := Sequence(in[0].Rank())[in[0].Rank()-o.Norm.Axes:]
		x, g := in[0], in[1]
		if !o.Norm.RMS {
			x = b.Sub(x, b.Reduce(Mean, x, axes...))
			g = b.Sub(g, b.Reduce(Mean, g, axes...))
		}
		variance := b.Add(b.Reduce(Mean, b.Apply(Square, x), axes...), Scalar(x.DType, o.Norm.Epsilon))
		along := b.Div(b.Reduce(Mean, b.Mul(g, x), axes...), variance)
		return b.Div(b.Sub(g, b.Mul(x, along)), b.Apply(Sqrt, variance))
	})
}

// AttentionGradient gives the gradients of the queries, the keys and the values,
// from that of the result and then the inputs of the Attention. All but the mask
// have the same batch axes, and the result is not QueriesFirst.
type AttentionGradient struct{ Attention Attention }

func (o AttentionGradient) Infer(r *graph.Rule) {
	r.Tensors(4, 5)
	forward := graph.Rule{In: r.In[1:]}
	forward.Apply(o.Attention)
	mustMatch(r.In[0], forward.Out[0])
	r.Declare(r.In[1].DType, r.In[2].DType, r.In[3].DType)
	if !r.Ranked(0, 1, 2, 3) {
		return
	}
	g := r.Dims(0)
	for i := range r.Out {
		dims := r.Dims(1 + i)
		mustMatch(graph.TensorType(r.In[0].DType, slices.Concat(g[:len(g)-2], dims[len(dims)-2:])...), r.In[1+i])
		r.Shape(i, dims)
	}
}

func (o AttentionGradient) Expand(b *Builder, in []Value) []Value {
	return o.Attention.Gradients(b, in[0], in[1:])[:3]
}

// Gradients returns those of q, k, v and the mask, before any is summed over the
// axes that it was broadcast along.
func (o Attention) Gradients(b *Builder, g Value, in []Value) []Value {
	transposed := func(v Value) Value { return b.MoveAxis(v, v.Rank(), -1, -2) }
	scores, zero := o.scores(b, in), Scalar(g.DType, 0)
	weights := b.Op(Softmax{Axis: -1}, scores)
	ofWeights := b.Op(MatMul{TransposeB: true}, g, in[2])
	if o.ZeroNaN { // with no NaN on the way, which a second derivative would meet
		hidden := b.Op(NotEqual, weights, weights)
		weights = b.Where(hidden, zero, b.Op(Softmax{Axis: -1}, b.Where(hidden, zero, scores)))
	}
	ofScores := b.Mul(weights, b.Sub(ofWeights, b.Reduce(Sum, b.Mul(ofWeights, weights), -1)))
	scaled := b.Scale(ofScores, o.Scale)
	ofQueries := b.Op(MatMul{}, scaled, in[1])
	ofKeys := b.Op(MatMul{}, transposed(scaled), in[0])
	ofValues := b.Op(MatMul{}, transposed(weights), g)
	return []Value{ofQueries, ofKeys, ofValues, ofScores}
}
