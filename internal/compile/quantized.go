package compile

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// findQuantized makes an [ops.EncodedProduct] of each quantised product that has a kernel,
// and replaces the other quantised operators by their definitions.
func (c *Compiler) findQuantized(g *graph.Graph) *graph.Graph {
	found := g
	if c.multipliesIntegers() {
		found = replace(g, c.quantizedRules())
	}
	lowered := lowerQuantized(found)
	if lowered == g {
		return g
	}
	// The definitions fold into weights, and transposes can move through them.
	fold := repeated(c.fold)
	return fold(sinkTransposes(fold(lowered)))
}

// viewed fits p, or p reshaped or transposed up to three times. It names the result "viewed".
func viewed(p pattern) pattern {
	within := p
	for range 3 {
		transposed := node[ops.Transpose](nil, within)
		reshaped := oneOf(node[ops.Relabeling](nil, within), node[ops.Relabeling](nil, within, whatever))
		within = oneOf(p, transposed, reshaped)
	}
	return as("viewed", within)
}

// reviewed applies to v the views that lead from the value with a name to "viewed".
func (m *match) reviewed(name string, v value) value {
	var redo func(old value) value
	redo = func(old value) value {
		if old == m.old(name) {
			return v
		}
		in := []value{redo(old.Node.In[0])}
		for _, other := range old.Node.In[1:] {
			in = append(in, m.current(other))
		}
		return m.Op(old.Node.Op, in...)
	}
	return redo(m.old("viewed"))
}

// dynamic fits an output of the one DynamicQuantize in a match.
func dynamic(output int) pattern {
	return func(m *match, v value, rest func() bool) bool {
		_, ok := graph.Producer[ops.DynamicQuantize](v)
		return ok && v.Index == output && anything("dynamic")(m, v.Node.Out[0], rest)
	}
}

// quantizedRules find the products of integers, in the three ways that models spell
// them, and those whose weights alone are quantised.
func (c *Compiler) quantizedRules() []rule {
	sums := func(x, zero pattern) pattern {
		return as("sums", node[ops.IntegerProduct](nil, x, constant("w"), zero, constant("w zero")))
	}
	weights := as("weights", is(ops.Dequantize{}, constant("w"), constant("w scale"), constant("w zero")))

	decoded := viewed(as("decoded", is(ops.Dequantize{}, x, scalar("scale"), scalar("zero"))))
	qdqSpelling := as("y", oneOf(node[ops.MatMul](nil, decoded, weights), node[ops.Conv](nil, decoded, weights)))

	staticSums := sums(x, scalar("zero"))
	operatorSpelling := widened(oneOf(add(staticSums, constant("offsets")), staticSums))

	dynamicScale := oneOf(dynamic(1), mul(dynamic(1), constant("factor")))
	dynamicSpelling := mul(widened(sums(viewed(dynamic(0)), dynamic(2))), dynamicScale)

	matrix := as("matrix", oneOf(weights, node[ops.Reshape](nil, weights, constant("shape"))))
	weightOnly := as("y", node[ops.MatMul](nil, x, matrix))

	term := func(name string) pattern {
		bytes := as(name, such(func(v value) bool { return ops.IsByte(v.DType) }))
		return is(ops.Dequantize{}, bytes, scalar(name+" scale"), scalar(name+" zero"))
	}
	sumOfBytes := is(ops.Quantize{}, add(term("a"), term("b")), scalar("scale"), scalar("zero"))
	maxPool := as("y", node(func(op ops.Pool) bool { return op.Fn == ops.Maximum && !op.Indices }, x))
	pooledCodes := is(ops.Quantize{}, as("y", node[ops.Pool](nil, decoded)), scalar("to scale"), scalar("to zero"))

	return []rule{
		{qdqSpelling, c.qdqProduct},
		{operatorSpelling, c.staticProduct},
		{dynamicSpelling, c.dynamicProduct},
		{weightOnly, c.weightOnlyProduct},
		{sumOfBytes, addCodes},
		{pooledCodes, poolCodes},
		{maxPool, poolBytes},
	}
}

func (c *Compiler) qdqProduct(m *match) value {
	bytes, y := m.old("x"), m.old("y")
	typed := ops.IsByte(bytes.DType) && m.old("zero").DType == bytes.DType && isFloat32(y)
	if !typed || !sameShape(m.old("decoded"), bytes) || !sameShape(m.old("weights"), m.old("w")) {
		return nil
	}
	return c.integerProduct(m, y.Node.Op, m.reviewed("decoded", m.get("x")), m.old("w scale"))
}

func (c *Compiler) dynamicProduct(m *match) value {
	floats := m.current(m.old("dynamic").Node.In[0])
	y := c.integerProduct(m, opOf[ops.IntegerProduct](m, "sums").Core, m.reviewed("dynamic", floats), nil)
	if factor := m.get("factor"); factor != nil && y != nil {
		return m.Mul(y, factor)
	}
	return y
}

// staticProduct leaves a convolution that has no integer kernel to the float ones.
func (c *Compiler) staticProduct(m *match) value {
	core := opOf[ops.IntegerProduct](m, "sums").Core
	_, convolves := core.(ops.Conv)
	if y := c.integerProduct(m, core, m.get("x"), nil); y != nil || !convolves {
		return y
	}
	centred := func(codes, zero string) value {
		return m.Op(ops.Dequantize{}, m.get(codes), ops.Scalar(tensor.Float32, 1), m.get(zero))
	}
	y := m.Op(core, centred("x", "zero"), centred("w", "w zero"))
	if offsets := m.get("offsets"); offsets != nil {
		return m.Add(y, m.Cast(offsets, tensor.Float32))
	}
	return y
}

// integerProduct returns the product that a match comes to, or nil if it has no kernel.
func (c *Compiler) integerProduct(m *match, core graph.Op, x, weightScales value) value {
	w, axis := m.old("w"), ops.OutputAxis(core)
	if !ops.IsByte(w.DType) || w.Size() == graph.Int(0) || w.Rank() < 2 || m.old("w zero").DType != w.DType {
		return nil
	}
	outputs := w.Dims[axis].Int()
	zeros := c.perOutput(m.old("w zero"), outputs, w.Rank()-axis, 0)
	scales := c.perOutput(weightScales, outputs, w.Rank()-axis, 1)
	offsets := c.perOutput(m.old("offsets"), outputs, 1, 0)
	if zeros == nil || scales == nil || offsets == nil {
		return nil
	}
	for i := range scales {
		scales[i] *= m.number("scale", 1)
	}
	oneBlockEach := []int{1, 1}
	oneBlockEach[axis] = outputs
	op := ops.EncodedProduct{
		Core: core,
		Weights: ops.Encoding{
			DType:  w.DType,
			Block:  w.Size().Int() / outputs,
			Scales: ops.Filled(tensor.Float64, scales, oneBlockEach...), // more factors will follow
			Zeros:  ops.Filled(tensor.Float32, zeros, oneBlockEach...),
		},
		Input: &ops.QuantizedInput{
			DType:   x.DType,
			Zero:    int(m.number("zero", 0)),
			Offsets: generic.Map(offsets, func(offset float64) int64 { return int64(offset) }),
		},
	}
	op.Input.NonNegative = x.DType == tensor.Int8 && op.Input.Zero == 0 && isNonNegative(x)
	if !c.hasKernel(op, w) {
		return nil
	}
	y := m.Op(op, x, w)
	if offsets := m.old("offsets"); offsets != nil && !fits(offsets, y.Dims) {
		return nil
	}
	return y
}

// isNonNegative reports whether v provably has no negative element, as the codes after a ReLU have none.
// It leaves aside NaN, which has no meaningful code.
func isNonNegative(v value) bool {
	if v.Node == nil {
		return false
	}
	switch op := v.Node.Op.(type) {
	case ops.Unary:
		return op.Fn == ops.Clip && op.Alpha >= 0 && op.Beta >= 0
	case ops.Quantize:
		scale, hasScale := v.Node.In[1].Scalar()
		zero, hasZero := v.Node.In[2].Scalar()
		return hasScale && hasZero && scale > 0 && zero >= 0 && isNonNegative(v.Node.In[0])
	case ops.Pool:
		return op.Fn == ops.Maximum && v.Index == 0 && isNonNegative(v.Node.In[0])
	case ops.Transpose, ops.Relabeling:
		return isNonNegative(v.Node.In[0])
	}
	return false
}

// perOutput returns n numbers from a constant that varies along one axis at most,
// counted from the end; or n of a fallback if there is no constant; or else nil.
func (c *Compiler) perOutput(v value, n, fromEnd int, fallback float64) []float64 {
	if v == nil {
		return slices.Repeat([]float64{fallback}, n)
	}
	alongAxis := v.Size() == graph.Int(n) && v.Rank() >= fromEnd && v.Dims[v.Rank()-fromEnd] == graph.Int(n)
	if !alongAxis && v.Size() != graph.Int(1) {
		return nil
	}
	values := graph.Values[float64](v.Constant.Load(c.budget))
	return slices.Repeat(values, n/len(values))
}

// weightOnlyProduct keeps weights as their codes, if they share scales in blocks along the sum.
func (c *Compiler) weightOnlyProduct(m *match) value {
	core := opOf[ops.MatMul](m, "y")
	codes, matrix := m.old("w"), m.old("matrix")
	isMatrix := isFloat32(matrix) && matrix.Rank() == 2 && matrix.Size() != graph.Int(0)
	if !isMatrix || !codes.DType.IsInteger() || !sameShape(m.old("weights"), codes) {
		return nil
	}
	// The codes are the matrix, or have its sums cut into blocks along an axis of their own.
	outputAxis := ops.OutputAxis(core)
	blockAxis := 1 - outputAxis
	if codes.Rank() == 3 && codes.Dims[2*outputAxis] == matrix.Dims[outputAxis] {
		blockAxis++
	} else if !sameShape(codes, matrix) {
		return nil
	}
	perBlock := ops.MustBeKnown(codes.Type)
	encoding := ops.Encoding{DType: codes.DType, Block: perBlock[blockAxis]}
	perBlock[blockAxis] = 1
	scales, zeros := m.old("w scale"), m.old("w zero")
	if !fits(scales, graph.Dims(perBlock)) || !fits(zeros, graph.Dims(perBlock)) {
		return nil
	}
	blocks := ops.MustBeKnown(matrix.Type)
	blocks[1-outputAxis] /= encoding.Block
	encoding.Scales = c.broadcastFloats(scales, perBlock, blocks)
	encoding.Zeros = c.broadcastFloats(zeros, perBlock, blocks)
	op := ops.EncodedProduct{Core: core, Weights: encoding}
	if !c.hasKernel(op, matrix) || c.isOffloaded(m.old("y").Node) {
		return nil
	}
	return m.Op(op, m.get("x"), m.Reshape(codes, ops.MustBeKnown(matrix.Type)...))
}

// broadcastFloats returns a constant as float32, repeated to fill some dimensions, and then reshaped.
func (c *Compiler) broadcastFloats(v value, filled, reshaped []int) value {
	budget := c.budget
	return graph.Deferred(tensor.Float32, reshaped, v.Constant.Cost+1, func(dst []byte) error {
		floats := ops.Evaluate(ops.Cast{To: tensor.Float32}, []*graph.Array{v.Constant.Load(budget)}, budget)[0]
		region := ops.BroadcastRegion(floats.Dims, filled)
		region.Copy(&graph.Array{Bytes: dst}, floats)
		return nil
	})
}

// addCodes takes each term straight to the scale of the sum, which spares a division.
func addCodes(m *match) value {
	scale := m.number("scale", 1)
	ranks := m.old("scale").Rank() + m.old("a scale").Rank() + m.old("b scale").Rank()
	if !(scale > 0) || !isFloat32(m.old("scale")) || ranks > 0 {
		return nil
	}
	term := func(name string) value {
		ratio := ops.Scalar(tensor.Float32, m.number(name+" scale", 1)/scale)
		return m.Op(ops.Dequantize{}, m.get(name), ratio, m.get(name+" zero"))
	}
	return m.Op(ops.Quantize{}, m.Add(term("a"), term("b")), ops.Scalar(tensor.Float32, 1), m.get("zero"))
}

// poolCodes takes the maximum of the codes themselves, if they are quantised again as they were.
func poolCodes(m *match) value {
	pool, x := opOf[ops.Pool](m, "y"), m.old("x")
	sameZero := m.old("to zero").DType == x.DType && m.number("to zero", 0) == m.number("zero", 0)
	scale := m.number("scale", 1)
	isUsual := scale > 1e-30 && scale < 1e30 && isFloat32(m.old("y")) // so that no code overflows or vanishes
	ranks := m.old("scale").Rank() + m.old("zero").Rank() + m.old("to scale").Rank() + m.old("to zero").Rank()
	if !sameZero || m.number("to scale", 1) != scale || !isUsual || ranks > 0 {
		return nil
	}
	codes := m.reviewed("decoded", m.get("x"))
	if !pool.TakesQuads(codes.Type) {
		return nil
	}
	return m.Op(pool, codes)
}

// poolBytes leaves to the kernel for floats what the one for bytes does not take.
func poolBytes(m *match) value {
	x := m.get("x")
	if !ops.IsByte(x.DType) || opOf[ops.Pool](m, "y").TakesQuads(x.Type) {
		return nil
	}
	y := m.Op(opOf[ops.Pool](m, "y"), m.Cast(x, tensor.Float32))
	return m.Op(ops.Quantize{}, y, ops.Scalar(tensor.Float32, 1), ops.Scalar(x.DType, 0))
}

// lowerQuantized replaces what no kernel takes by its definition, which then
// folds into weights or fuses with its neighbours.
func lowerQuantized(g *graph.Graph) *graph.Graph {
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value {
		in := w.Values(n.In)
		if !allRanked(in) {
			return nil
		}
		switch op := n.Op.(type) {
		case ops.Quantize, ops.Dequantize:
			if !ops.CanLink(n) || in[0].Constant != nil {
				return op.(ops.Composite).Expand(b, in)
			}
		case ops.DynamicQuantize:
			return op.Expand(b, in)
		case ops.IntegerProduct:
			if in[1].Static() {
				return op.Expand(b, in)
			}
		}
		return nil
	})
}
