package compile

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// epilogue is the nodes after a product or a convolution, its core, that it can do itself.
type epilogue struct {
	core  *graph.Node
	width int // of the last axis
	// tied says that another kind of node reads the weights, so a scaled copy would double them.
	tied bool
	// Constant steps gather into y·scale + shift; each is nil until it is needed.
	scale, shift     []float64
	bias, residual   value
	activation, then ops.Unary
	output           ops.Quantization
	reshapes         []*graph.Node
}

// fuseEpilogues folds batch norms and other constant scalings into weights, and makes
// biases, residuals, activations and gates part of the step before or after them.
func fuseEpilogues(g *graph.Graph) *graph.Graph {
	users := g.Users()
	endingAt := map[*graph.Node]*epilogue{}
	taken := map[*graph.Node]bool{}
	// Backwards, so that of two products that meet in a sum, the later takes it.
	for _, n := range slices.Backward(g.Nodes) {
		if e := newEpilogue(n); e != nil {
			e.tied = slices.ContainsFunc(users[n.In[1]], isNoProduct)
			endingAt[e.grow(users, taken)] = e
		}
	}
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value {
		e := endingAt[n]
		if e == nil {
			return nil
		}
		b.Origin = e.core.Origin
		return one(e.build(w, b, users))
	})
}

func newEpilogue(n *graph.Node) *epilogue {
	fused, isProduct := ops.AsFused(n.Op)
	if !isProduct || len(n.In) > 2 || fused.Activation.Fn != ops.Same {
		return nil
	}
	y := n.Out[0]
	if !isFloat32(y) || y.Rank() < 1 || n.In[1].Rank() < 2 {
		return nil
	}
	if width := y.Dims[y.Rank()-1]; width.IsConst() && width.Int() > 0 && width.Int() <= 1<<24 {
		return &epilogue{core: n, width: width.Int()}
	}
	return nil
}

// grow takes in the sole readers of the result for as long as it can, and returns the last node.
func (e *epilogue) grow(users map[value][]*graph.Node, taken map[*graph.Node]bool) (last *graph.Node) {
	last = e.core
	var reshapes []*graph.Node
	for y := e.core.Out[0]; len(users[y]) == 1; {
		next := users[y][0]
		switch {
		case next == nil || taken[next]:
			return last
		case keepsLastAxis(next, y):
			reshapes = append(reshapes, next)
		case e.absorb(next, y):
			last = next
			taken[next] = true
			e.reshapes = reshapes
		default:
			return last
		}
		y = next.Out[0]
	}
	return last
}

// integerCore returns the core, if it is a product of integers.
func (e *epilogue) integerCore() (core ops.EncodedProduct, ok bool) {
	core, ok = e.core.Op.(ops.EncodedProduct)
	return core, ok && core.Input != nil
}

func keepsLastAxis(n *graph.Node, y value) bool {
	_, relabels := n.Op.(ops.Relabeling)
	out := n.Out[0]
	return relabels && n.In[0] == y && out.Rank() > 0 && out.Dims[out.Rank()-1] == y.Dims[y.Rank()-1]
}

// absorb takes in a node that reads y, if it can.
func (e *epilogue) absorb(n *graph.Node, y value) bool {
	if _, quantizes := n.Op.(ops.Quantize); quantizes && e.output.DType == 0 {
		return e.absorbQuantize(n, y)
	}
	if e.output.DType != 0 {
		return false
	}
	if e.activation.Fn != ops.Same {
		return e.absorbAfterActivation(n, y)
	}
	if op, ok := n.Op.(ops.Unary); ok {
		e.activation = op
		return true
	}
	op, ok := n.Op.(ops.Binary)
	if !ok || n.In[0] != y && !op.Commutes() || !sameShape(n.Out[0], y) {
		return false
	}
	other := n.In[1-slices.Index(n.In, y)]
	vector := fits(other, append(graph.Dims(slices.Repeat([]int{1}, y.Rank()-1)), graph.Int(e.width)))
	switch {
	case vector && other.Constant != nil && e.bias == nil:
		return e.absorbConstant(op, graph.Values[float64](other.Constant.Load(memory.DefaultBudget())))
	case op != ops.Add:
		return false
	case vector && other.Size() == graph.Int(e.width) && e.bias == nil && e.shift == nil:
		e.bias = other
	case sameShape(other, y) && e.residual == nil:
		e.residual = other
	default:
		return false
	}
	return true
}

// absorbAfterActivation takes in a product with one number, and then a sum with one.
func (e *epilogue) absorbAfterActivation(n *graph.Node, y value) bool {
	op, _ := n.Op.(ops.Binary)
	if len(n.In) != 2 || !sameShape(n.Out[0], y) {
		return false
	}
	switch k, known := n.In[1-slices.Index(n.In, y)].Scalar(); {
	case known && op == ops.Mul && e.then.Fn == ops.Same:
		e.then = ops.Unary{Fn: ops.Affine, Alpha: k, Beta: math.Copysign(0, -1)}
	case known && n.Op == ops.Add && e.then.Fn != ops.Same && e.then.Beta == 0:
		e.then.Beta = k
	default:
		return false
	}
	return true
}

func (e *epilogue) absorbQuantize(n *graph.Node, y value) bool {
	_, integer := e.integerCore()
	scale, hasScale := n.In[1].Scalar()
	zero, hasZero := n.In[2].Scalar()
	if !integer || !ops.CanLink(n) || !hasScale || !hasZero || !sameShape(n.Out[0], y) {
		return false
	}
	// A division for each result would cost more than a short sum does.
	onlyClamps := (e.activation.Fn == ops.Same || e.activation.Fn == ops.Clip) && e.then.Fn == ops.Same
	if scale > 0 && onlyClamps && e.bias == nil && e.residual == nil && e.absorbConstant(ops.Div, []float64{scale}) {
		e.activation.Alpha /= scale
		e.activation.Beta /= scale
		scale = 1
	}
	e.output = ops.Quantization{DType: n.Out[0].DType, Scale: scale, Zero: zero}
	return true
}

func (e *epilogue) absorbConstant(op ops.Binary, k []float64) bool {
	for i := range k {
		switch op {
		case ops.Sub:
			k[i] = -k[i]
		case ops.Div:
			k[i] = 1 / k[i]
		}
	}
	switch op {
	case ops.Add, ops.Sub:
		if e.shift == nil {
			e.shift = make([]float64, e.width)
		}
		for i := range e.shift {
			e.shift[i] += k[i%len(k)]
		}
		return true
	case ops.Mul, ops.Div:
		// A huge factor could overflow a weight where it would not the sum.
		isHuge := func(x float64) bool { return !(math.Abs(x) < 1e12) }
		if e.residual != nil || !e.canScale() || slices.ContainsFunc(k, isHuge) {
			return false
		}
		if e.scale == nil {
			e.scale = slices.Repeat([]float64{1}, e.width)
		}
		for _, factors := range [][]float64{e.scale, e.shift} {
			for i := range factors {
				factors[i] *= k[i%len(k)]
			}
		}
		return true
	}
	return false
}

func (e *epilogue) canScale() bool {
	if core, encoded := e.core.Op.(ops.EncodedProduct); encoded {
		return core.Input != nil
	}
	w := e.core.In[1]
	_, multiplies := e.core.Op.(ops.MatMul)
	if w.Constant == nil || e.tied || multiplies && w.Rank() != 2 {
		return false
	}
	return w.Dims[ops.OutputAxis(e.core.Op)] == graph.Int(e.width)
}

func (e *epilogue) build(w *graph.Rewriter, b *ops.Builder, users map[value][]*graph.Node) value {
	in := ops.Operands[value]{X: e.core.In[0], W: w.Value(e.core.In[1]), Residual: w.Value(e.residual)}
	if len(users[in.X]) == 1 {
		in.X, in.Gate = ungate(e.core)
	}
	in.X = w.Value(in.X)
	in.Gate = w.Value(in.Gate)
	op := ops.Fused{Core: e.core.Op, Activation: e.activation, Then: e.then, Output: e.output}
	if core, ok := e.integerCore(); ok && e.scale != nil {
		stored := core.Weights.Scales.Data
		scales := graph.Values[float64](stored)
		for i, factor := range e.scale {
			scales[i] *= factor
		}
		core.Weights.Scales = ops.Filled(tensor.Float64, scales, stored.Dims...)
		op.Core = core
	} else if e.scale != nil {
		in.W = scaleWeights(in.W, ops.OutputAxis(e.core.Op), e.scale)
	}
	if e.shift != nil {
		in.Bias = ops.Filled(tensor.Float32, e.shift, e.width)
	} else if e.bias != nil {
		in.Bias = b.Reshape(w.Value(e.bias), e.width)
	}
	y := b.Fuse(op, in)
	for _, n := range e.reshapes {
		y = b.Op(n.Op, append([]value{y}, w.Values(n.In[1:])...)...)
	}
	return y
}

// ungate returns the input of a core, and the gate on its channels if it is a
// pointwise convolution that can apply one.
func ungate(core *graph.Node) (x, gate value) {
	x, w := core.In[0], core.In[1]
	conv, convolves := core.Op.(ops.Conv)
	if op, _ := graph.Producer[ops.Binary](x); op != ops.Mul || !convolves || w.Constant == nil {
		return x, nil
	}
	if conv.Groups != 1 || graph.Product(w.Dims[2:]) != graph.Int(1) || !sameSpace(x, core.Out[0]) {
		return x, nil
	}
	want := graph.Dims(slices.Repeat([]int{1}, x.Rank()))
	want[0] = x.Dims[0]
	want[x.Rank()-1] = x.Dims[x.Rank()-1]
	for i, gate := range x.Node.In {
		if ungated := x.Node.In[1-i]; sameShape(ungated, x) && graph.EqualDims(gate.Dims, want) {
			return ungated, gate
		}
	}
	return x, nil
}

func sameSpace(a, b value) bool { return graph.EqualDims(a.Dims[:a.Rank()-1], b.Dims[:b.Rank()-1]) }

// scaleWeights returns weights times a factor for each position along an axis.
func scaleWeights(w value, axis int, scale []float64) value {
	dims := ops.MustBeKnown(w.Type)
	inner := graph.Size(dims[axis+1:])
	return graph.Deferred(tensor.Float32, dims, w.Constant.Cost+1, func(dst []byte) error {
		w.Constant.ReadInto(dst)
		for rest := memory.Cast[float32](dst); len(rest) > 0; {
			for _, factor := range scale {
				for i, weight := range rest[:inner] {
					rest[i] = float32(float64(weight) * factor)
				}
				rest = rest[inner:]
			}
		}
		return nil
	})
}
