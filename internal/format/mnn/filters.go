package mnn

import (
	"errors"
	"fmt"
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var quantFields = fields(`buffer alpha type useInt32 quantScale scaleIn scaleOut aMaxOrBits aMin readType has_scaleInt
	shapeInt32 weightSize index alphaFp16 scaleStorage`)

// The ways that quantised weights are stored.
const (
	denseCodes  = 1
	sparseCodes = 2
	halves      = 3
	plainBytes  = 4
	plainFloats = 8
)

// filters is the weights of a convolution, whose shape is not stored with them.
type filters struct {
	count int
	// shaped returns them as float32 in a shape of count elements.
	shaped func(dims ...int) value
	// quantised is set if they are integers with scales.
	quantised *quantised
}

// filters returns the node's weights and its bias, which may be nil.
func (n *node) filters() (filters, value) {
	s := n.scope
	plain := func(p piece, dtype tensor.DType) filters {
		return filters{count: int(p.length) / (dtype.Bits() / 8), shaped: func(dims ...int) value {
			weight := n.named(s.constant(p, dtype, dims...), "weight")
			return n.Cast(weight, tensor.Float32)
		}}
	}
	q := n.child("quanParameter", quantFields)
	hasFloats := !q.table.Exists() || n.has("weight") && !q.has("buffer") && n.vector("weight", -1) != nil
	if hasFloats {
		return plain(s.piece(n.op, n.record, "weight", 4, 0), tensor.Float32), n.bias("bias", 1)
	}
	buffer := s.piece(n.op, q, "buffer", 1, 0)
	bias := n.bias("bias", 2)
	switch index := s.piece(n.op, q, "index", 4, 3); {
	case index.length > 0:
		return n.scattered(q, index), bias
	case q.int("type") == halves:
		return plain(buffer, tensor.Float16), bias
	case q.int("type") == plainFloats:
		return plain(buffer, tensor.Float32), bias
	}
	z := n.quantised(q, buffer)
	return filters{count: z.count, quantised: z, shaped: func(dims ...int) value {
		return n.named(deferred(tensor.Float32, dims, z.decode), "weight")
	}}, bias
}

// deferred returns a constant that fill writes when it is needed.
func deferred[T any](dtype tensor.DType, dims []int, fill func(dst []T)) value {
	return graph.Deferred(dtype, dims, 1, func(dst []byte) (err error) {
		defer graph.Catch(&err)
		fill(memory.Cast[T](dst))
		return nil
	})
}

// alphas returns the number of the scales, and a way to read them.
func (n *node) alphas(q record) (count int, read func() []float32) {
	budget := n.scope.budget
	dtype, name := tensor.Float32, "alpha"
	if q.flag("scaleStorage") {
		dtype, name = tensor.Float16, "alphaFp16"
	}
	width := dtype.Bits() / 8
	p := n.scope.piece(n.op, q, name, width, 1)
	v := n.scope.constant(p, dtype, int(p.length)/width)
	return v.Size().Int(), func() []float32 {
		stored := []*graph.Array{v.Constant.Load(budget)}
		return ops.Evaluate(ops.Cast{To: tensor.Float32}, stored, budget)[0].Floats()
	}
}

// scattered returns weights that are listed with their positions, and otherwise zero.
func (n *node) scattered(q record, index piece) filters {
	listed, values := n.alphas(q)
	count := q.int("weightSize")
	budget := n.scope.budget
	if count < 0 || index.length != 4*int64(listed) {
		refuse(fmt.Errorf("its sparse weights have %d positions for %d values: the file is damaged",
			index.length/4, listed))
	}
	graph.ByteSize(tensor.Float32, []int{count}, budget)
	origin := n.Origin
	fill := func(dst []float32) {
		clear(dst)
		numbers := values()
		for i, at := range memory.Cast[uint32](index.load(budget)) {
			if int64(at) >= int64(count) {
				graph.Failf("%s: a sparse weight is at %d of %d: the file is damaged", origin, at, count)
			}
			dst[at] = numbers[i]
		}
	}
	return filters{count: count, shaped: func(dims ...int) value {
		return n.named(deferred(tensor.Float32, dims, fill), "weight")
	}}
}

// quantised is weights in equal runs, each of which is code·scale + offset.
type quantised struct {
	*codes
	origin string
	runs   int
	alphas func() []float32
	// asymmetric runs have two alphas: the weight that the code lowest stands for, and the scale.
	asymmetric     bool
	lowest, factor float32
}

func (n *node) quantised(q record, buffer piece) *quantised {
	kind, lowest := q.int("type"), q.int("aMin")
	z := &quantised{origin: n.Origin, factor: float32(q.float("quantScale"))}
	z.lowest = float32(generic.Pick(lowest == 0, -128, min(lowest, 0)))
	early := kind == plainBytes && lowest == 0 && math.Abs(float64(z.factor)) < 1e-6
	z.asymmetric = q.int("readType") != 0 || early
	if early || q.flag("has_scaleInt") {
		z.factor = 1
	}
	var alphas int
	alphas, z.alphas = n.alphas(q)
	z.codes = readCodes(buffer, kind, q.flag("shapeInt32"), n.scope.budget)
	z.runs = alphas / generic.Pick(z.asymmetric, 2, 1)
	if z.runs == 0 || z.count%z.runs != 0 || z.asymmetric && alphas%2 != 0 {
		refuse(fmt.Errorf("its %d weights cannot share %d scales: %w", z.count, alphas, errMismatch))
	}
	return z
}

var errMismatch = errors.New("the weights are damaged or another model's, so download or convert the model again")

// line returns the scale and the offset of a run.
func (z *quantised) line(alphas []float32, run int) (scale, offset float32) {
	if !z.asymmetric {
		return alphas[run] * z.factor, 0
	}
	least, step := alphas[2*run], alphas[2*run+1]
	return step * z.factor, (least - z.lowest*step) * z.factor
}

func (z *quantised) integers(dst []int8, alphas []float32) {
	defer graph.Blame(func() string { return z.origin })
	z.unpack(dst, alphas)
}

// nibbles writes the integers two to a byte, the first in its low half.
func (z *quantised) nibbles(dst []byte) {
	wide := make([]int8, z.count)
	z.integers(wide, z.alphas())
	for i := range dst {
		dst[i] = byte(wide[2*i])&15 | byte(wide[2*i+1])<<4
	}
}

func (z *quantised) decode(dst []float32) {
	alphas := z.alphas()
	integers := make([]int8, z.count)
	length := z.count / z.runs
	z.integers(integers, alphas)
	for run := range z.runs {
		scale, offset := z.line(alphas, run)
		weights := dst[run*length:][:length]
		for i, q := range integers[run*length:][:length] {
			weights[i] = float32(q)*scale + offset
		}
	}
}

// matrix returns the weights of a linear layer, with a row for each output.
func (n *node) matrix(f filters, rows int) value {
	z := f.quantised
	columns := f.count / rows
	if z == nil || z.runs%rows != 0 {
		return f.shaped(rows, columns)
	}
	dims := []int{rows, z.runs / rows, f.count / z.runs}
	integers := deferred(tensor.Int8, dims, func(dst []int8) { z.integers(dst, z.alphas()) })
	if z.fitsNibbles() && f.count%2 == 0 {
		integers = deferred(tensor.Int4, dims, z.nibbles)
	}
	perRun := func(part int) value {
		return deferred(tensor.Float32, []int{rows, dims[1], 1}, func(dst []float32) {
			alphas := z.alphas()
			for run := range dst {
				dst[run] = scaleAndZero(z.line(alphas, run))[part]
			}
		})
	}
	scales, zeros := perRun(0), perRun(1)
	return n.Reshape(n.Op(ops.Dequantize{}, integers, scales, zeros), rows, columns)
}

// scaleAndZero restates code·scale + offset as (code - zero)·scale. A run of equal
// weights has no scale, and gets a zero so far away that the code is rounded off.
func scaleAndZero(scale, offset float32) [2]float32 {
	const far = 1 << 40
	if zero := -offset / scale; math.Abs(float64(zero)) < far {
		return [2]float32{scale, zero}
	}
	return [2]float32{offset / far, -far}
}
