package compile

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// tail is a product or a convolution, and the nodes after it that it can do itself.
type tail struct {
	core  *graph.Node
	width int // of the last axis
	// Constant steps gather into y·scale + shift; each is nil until it is needed.
	scale, shift     []float64
	bias, residual   value
	activation, then ops.Unary
	output           ops.Codes
	reshapes         []*graph.Node
}

// fuseTails folds batch norms and other constant scalings into weights, and makes
// biases, residuals, activations and gates part of the step before or after them.
func fuseTails(g *graph.Graph) *graph.Graph {
	users, tails, taken := g.Users(), map[*graph.Node]*tail{}, map[*graph.Node]bool{}
	// Backwards, so that of two products that meet in a sum, the later takes it.
	for _, n := range slices.Backward(g.Nodes) {
		t := newTail(n)
		if t == nil {
			continue
		}
		last, reshapes := n, []*graph.Node(nil)
		for y := n.Out[0]; len(users[y]) == 1 && users[y][0] != nil && !taken[users[y][0]]; y = users[y][0].Out[0] {
			if next := users[y][0]; keepsLastAxis(next, y) {
				reshapes = append(reshapes, next)
			} else if t.absorb(next, y) {
				last, taken[next], t.reshapes = next, true, reshapes
			} else {
				break
			}
		}
		tails[last] = t
	}
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value {
		if t := tails[n]; t != nil {
			b.Origin = t.core.Origin
			return one(t.build(w, b, users))
		}
		return nil
	})
}

func newTail(n *graph.Node) *tail {
	fused, ok := ops.AsFused(n.Op)
	y := n.Out[0]
	if !ok || len(n.In) > 2 || fused.Activation.Fn != ops.Same || !isFloat32(y) || y.Rank() < 1 || n.In[1].Rank() < 2 {
		return nil
	}
	if width := y.Dims[y.Rank()-1]; width.IsConst() && width.Int() > 0 && width.Int() <= 1<<24 {
		return &tail{core: n, width: width.Int()}
	}
	return nil
}

func keepsLastAxis(n *graph.Node, y value) bool {
	_, relabels := n.Op.(ops.Relabeling)
	out := n.Out[0]
	return relabels && n.In[0] == y && out.Rank() > 0 && out.Dims[out.Rank()-1] == y.Dims[y.Rank()-1]
}

// absorb takes in a node that reads y, if it can.
func (t *tail) absorb(n *graph.Node, y value) bool {
	if _, quantizes := n.Op.(ops.Quantize); quantizes && t.output.DType == 0 {
		return t.absorbQuantize(n, y)
	}
	if t.output.DType != 0 {
		return false
	}
	if t.activation.Fn != ops.Same {
		return t.absorbAfterActivation(n, y)
	}
	if op, ok := n.Op.(ops.Unary); ok {
		t.activation = op
		return true
	}
	op, ok := n.Op.(ops.Binary)
	if !ok || n.In[0] != y && !op.Commutes() || !sameShape(n.Out[0], y) {
		return false
	}
	other := n.In[1-slices.Index(n.In, y)]
	vector := fits(other, append(graph.Dims(slices.Repeat([]int{1}, y.Rank()-1)), graph.Int(t.width)))
	switch {
	case vector && other.Constant != nil && t.bias == nil:
		return t.absorbConstant(op, graph.Values[float64](other.Constant.Load(memory.DefaultBudget())))
	case op != ops.Add:
		return false
	case vector && other.Size() == graph.Int(t.width) && t.bias == nil && t.shift == nil:
		t.bias = other
	case sameShape(other, y) && t.residual == nil:
		t.residual = other
	default:
		return false
	}
	return true
}

// absorbAfterActivation takes in a product with one number, and then a sum with one.
func (t *tail) absorbAfterActivation(n *graph.Node, y value) bool {
	op, _ := n.Op.(ops.Binary)
	if len(n.In) != 2 || !sameShape(n.Out[0], y) {
		return false
	}
	switch k, known := n.In[1-slices.Index(n.In, y)].Scalar(); {
	case known && op == ops.Mul && t.then.Fn == ops.Same:
		t.then = ops.Unary{Fn: ops.Affine, Alpha: k, Beta: math.Copysign(0, -1)}
	case known && n.Op == ops.Add && t.then.Fn != ops.Same && t.then.Beta == 0:
		t.then.Beta = k
	default:
		return false
	}
	return true
}

func (t *tail) absorbQuantize(n *graph.Node, y value) bool {
	_, integer := t.core.Op.(ops.Quantized)
	scale, hasScale := n.In[1].Scalar()
	zero, hasZero := n.In[2].Scalar()
	if !integer || !ops.CanLink(n) || !hasScale || !hasZero || !sameShape(n.Out[0], y) {
		return false
	}
	// A division for each result would cost more than a short sum does.
	if fn := t.activation.Fn; scale > 0 && t.then.Fn == ops.Same && t.bias == nil && t.residual == nil && (fn == ops.Same || fn == ops.Clip) &&
		t.absorbConstant(ops.Div, []float64{scale}) {
		t.activation.Alpha, t.activation.Beta, scale = t.activation.Alpha/scale, t.activation.Beta/scale, 1
	}
	t.output = ops.Codes{DType: n.Out[0].DType, Scale: scale, Zero: zero}
	return true
}

func (t *tail) absorbConstant(op ops.Binary, k []float64) bool {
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
		if t.shift == nil {
			t.shift = make([]float64, t.width)
		}
		for i := range t.shift {
			t.shift[i] += k[i%len(k)]
		}
		return true
	case ops.Mul, ops.Div:
		// A huge factor could overflow a weight where it would not the sum.
		if t.residual != nil || !t.canScale() || slices.ContainsFunc(k, func(x float64) bool { return !(math.Abs(x) < 1e12) }) {
			return false
		}
		if t.scale == nil {
			t.scale = slices.Repeat([]float64{1}, t.width)
		}
		for _, factors := range [][]float64{t.scale, t.shift} {
			for i := range factors {
				factors[i] *= k[i%len(k)]
			}
		}
		return true
	}
	return false
}

func (t *tail) canScale() bool {
	switch t.core.Op.(type) {
	case ops.Quantized:
		return true
	case ops.Coded:
		return false
	}
	w := t.core.In[1]
	_, multiplies := t.core.Op.(ops.MatMul)
	return w.Constant != nil && (!multiplies || w.Rank() == 2) && w.Dims[ops.OutputAxis(t.core.Op)] == graph.Int(t.width)
}

func (t *tail) build(w *graph.Rewriter, b *ops.Builder, users map[value][]*graph.Node) value {
	in := ops.Operands[value]{X: t.core.In[0], W: w.Value(t.core.In[1]), Residual: w.Value(t.residual)}
	if len(users[in.X]) == 1 {
		in.X, in.Gate = ungate(t.core)
	}
	in.X, in.Gate = w.Value(in.X), w.Value(in.Gate)
	op := ops.Fused{Core: t.core.Op, Activation: t.activation, Then: t.then, Output: t.output}
	if core, ok := op.Core.(ops.Quantized); ok && t.scale != nil {
		core.Scales = slices.Clone(core.Scales)
		for i, factor := range t.scale {
			core.Scales[i] *= factor
		}
		op.Core = core
	} else if t.scale != nil {
		in.W = scaleWeights(in.W, ops.OutputAxis(t.core.Op), t.scale)
	}
	if t.shift != nil {
		in.Bias = ops.Filled(tensor.Float32, t.shift, t.width)
	} else if t.bias != nil {
		in.Bias = b.Reshape(w.Value(t.bias), t.width)
	}
	y := b.Fuse(op, in)
	for _, n := range t.reshapes {
		y = b.Op(n.Op, append([]value{y}, w.Values(n.In[1:])...)...)
	}
	return y
}

// ungate returns the input of a core, and the gate on its channels if it is a
// pointwise convolution that can apply one.
func ungate(core *graph.Node) (x, gate value) {
	x, w := core.In[0], core.In[1]
	conv, convolves := core.Op.(ops.Conv)
	if op, _ := graph.Producer[ops.Binary](x); op != ops.Mul || !convolves || conv.Groups != 1 ||
		w.Constant == nil || graph.Product(w.Dims[2:]) != graph.Int(1) || !sameSpace(x, core.Out[0]) {
		return x, nil
	}
	for i, gate := range x.Node.In {
		want := graph.Dims(slices.Repeat([]int{1}, x.Rank()))
		want[0], want[len(want)-1] = x.Dims[0], x.Dims[x.Rank()-1]
		if ungated := x.Node.In[1-i]; sameShape(ungated, x) && graph.EqualDims(gate.Dims, want) {
			return ungated, gate
		}
	}
	return x, nil
}

func sameSpace(a, b value) bool { return graph.EqualDims(a.Dims[:a.Rank()-1], b.Dims[:b.Rank()-1]) }

// scaleWeights returns weights times a factor for each place along an axis.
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
