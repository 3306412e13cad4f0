package gpu

import (
	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// mostUnfolded bounds the elements of a convolution's windows, where they are written out for the library.
const mostUnfolded = 1 << 28

var factorTypes = map[tensor.DType]driver.Type{
	tensor.Float32: driver.Float32, tensor.Float16: driver.Float16, tensor.BFloat16: driver.BFloat16,
}

// suitsLibrary reports whether the input may take the type of some weights, since the library wants both alike.
func (p *product) suitsLibrary(weights tensor.DType) bool {
	return weights == tensor.Float32 || p.half || weights == tensor.BFloat16 && p.split
}

// delegate gives the product to the vendor's library, if there is one that can take it.
func (p *product) delegate(q *queue) bool {
	if q.unit.library == nil || p.k == 0 || len(p.batch.sizes) > 1 || !p.suitsLibrary(p.w.DType) {
		return false
	}
	isRewritten := p.form != plain || p.w.DType != tensor.Float32
	if isRewritten && (p.form > forward || len(p.batch.sizes) > 0 || p.m*p.k > mostUnfolded) {
		return false
	}
	call, fits := p.forLibrary()
	if !fits {
		return false
	}
	parts := 1
	if isRewritten {
		parts = generic.Pick(p.w.DType != tensor.Float32 && !p.half, 2, 1)
		call.A = driver.Matrix{Memory: bufferOf(p.rewriteInput(q, parts)).memory, Pitch: p.k}
	}
	library := q.unit.library
	for part := range parts {
		next := call
		next.A.Offset += part * p.m * p.k * p.w.DType.Bits() / 8
		next.Accumulates = part > 0
		q.submit(command{call: func() error { return library.Multiply(next) }})
	}
	if p.epilogue != (epilogue{}) {
		l := q.begin("epilogue")
		l.epilogue(p.epilogue, p.y)
		l.int("n", p.n)
		l.int("yPitch", p.yPitch)
		l.each(call.Batch * p.m * p.n)
	}
	return true
}

func (p *product) forLibrary() (_ driver.Product, fits bool) {
	fits = true
	matrix := func(a *graph.Array, operand, rows, columns, pitch int) driver.Matrix {
		if rows == 1 {
			pitch = columns
		}
		fits = fits && pitch >= columns && a.Size() <= maxElements
		m := driver.Matrix{Memory: bufferOf(a).span(a.Remote.Offset, 0), Offset: a.Remote.Offset, Pitch: pitch}
		if len(p.batch.sizes) > 0 {
			m.Next = p.batch.strides[operand][0]
		}
		return m
	}
	wRows, wColumns := p.k, p.n
	if p.wTransposed {
		wRows, wColumns = p.n, p.k
	}
	call := driver.Product{
		M: p.m, N: p.n, K: p.k, Batch: graph.Size(p.batch.sizes), TransposeB: p.wTransposed,
		Factors: factorTypes[p.w.DType], Half: p.half,
		A: matrix(p.x, 0, p.m, p.k, generic.Pick(p.form == plain, p.xPitch, p.k)),
		B: matrix(p.w, 1, wRows, wColumns, p.wPitch),
		Y: matrix(p.y, 2, p.m, p.n, p.yPitch),
	}
	return call, fits
}

// rewriteInput returns the left factor as a dense matrix of the weights' type, with a convolution's
// windows written out. A second part has what rounding left out of the first.
func (p *product) rewriteInput(q *queue, parts int) *graph.Array {
	y := q.scratch(p.w.DType, parts, p.m, p.k)
	l := q.begin("left_factor")
	l.computeWith(y.DType, y.DType)
	l.array("x", p.x)
	l.array("y", y)
	l.int("k", p.k)
	l.int("xPitch", p.xPitch)
	l.flag("unfolds", p.form == forward)
	l.window("window", p.sweeps)
	l.int("depth", p.depth)
	l.flag("splits", parts == 2)
	l.flag("saturates", y.DType == tensor.Float16)
	l.each(p.m * p.k)
	return y
}
