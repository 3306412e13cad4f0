package gpu

import (
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

const (
	maxSpatial = 3
	// leastWidth is the fewest outputs in a group that repay a tile.
	leastWidth = 8
)

func isImage(v *graph.Value) bool { return v.Ranked && v.Rank() <= maxSpatial+2 }

// convolution is a Conv or a ConvTranspose.
type convolution struct {
	form   form
	groups int
	sweeps func(*ops.Call) []ops.Sweep
}

// filterLayout is what decides how filters are packed.
type filterLayout struct {
	form   form
	groups int
	halves bool
}

// group returns the channels that each group of some filters reads and writes.
func (cv convolution) group(filters []int) (depth, width int) {
	if cv.form == transposed {
		return filters[0] / cv.groups, filters[1]
	}
	return filters[1], filters[0] / cv.groups
}

// tapsFirst is the copy of filters to [taps, depth, outputs].
func (cv convolution) tapsFirst(filters []int) ops.Region {
	depth, width := cv.group(filters)
	taps := graph.Size(filters[2:])
	from := ops.View{
		Dims: []int{taps, depth, cv.groups, width}, Strides: []int{1, taps, width * depth * taps, depth * taps},
	}
	if cv.form == transposed {
		from.Strides[1], from.Strides[3] = width*taps, taps
	}
	return from.Into(ops.View{Strides: ops.DenseStrides(from.Dims)})
}

func (cv convolution) pack(w weights, s *backend.Setup) *graph.Array {
	return backend.Pack(s, w.Value, filterLayout{cv.form, cv.groups, w.halves}, func() *graph.Array {
		original := s.Borrow(w.Value)
		packed := graph.NewArray(w.DType, original.Dims, s.Budget)
		region := cv.tapsFirst(original.Dims)
		region.Copy(&packed, original)
		if w.halves {
			return s.Upload(halved(&packed, s.Budget))
		}
		return s.Upload(&packed)
	})
}

func newConv(cv convolution, w weights, s *backend.Setup) (name string, reads ops.Access, _ core) {
	if !isImage(w.Value) {
		return "", 0, nil
	}
	var packed *graph.Array
	name = "implicit gemm"
	if w.Constant != nil {
		reads = ops.Packed
		packed = cv.pack(w, s)
		if _, width := cv.group(packed.Dims); width < leastWidth {
			name = "direct convolution"
		}
	}
	return name, reads, func(q *queue, c *ops.Call, p product) {
		p.w = packed
		if packed == nil {
			p.w = q.scratch(tensor.Float32, c.In[1].Dims...)
			c.Copy(cv.tapsFirst(p.w.Dims), p.w, c.In[1])
		}
		cv.run(q, p, cv.sweeps(c))
	}
}

func (cv convolution) run(q *queue, p product, sweeps []ops.Sweep) {
	depth, width := cv.group(p.w.Dims)
	outputs := width * cv.groups
	if width < leastWidth {
		l := q.begin("direct")
		l.factors(p.x, p.w)
		l.epilogue(p.epilogue, p.y)
		l.flag("transposed", cv.form == transposed)
		l.groups(sweeps, depth, width, cv.groups)
		l.each(p.y.Size())
		return
	}
	p.m = p.y.Size() / outputs
	p.n = width
	p.k = depth * graph.Size(p.w.Dims[2:])
	p.xPitch = depth * cv.groups
	p.wPitch = outputs
	p.yPitch = outputs
	p.batch = newNest([]int{cv.groups}, []int{depth}, []int{width}, []int{width})
	if cv.groups > 1 || slices.ContainsFunc(sweeps, moves) {
		p.form = cv.form
		p.sweeps = sweeps
		p.depth = depth
	}
	p.run(q)
}

// moves reports whether a window does more than take each pixel by itself.
func moves(s ops.Sweep) bool { return s.Kernel > 1 || s.Stride > 1 || s.Before != 0 || s.In != s.Out }

// groups adds what the direct kernels need to know of a convolution.
func (l *launch) groups(sweeps []ops.Sweep, depth, width, groups int) {
	l.window("window", sweeps)
	l.int("depth", depth)
	l.int("width", width)
	l.int("xPitch", depth*groups)
	l.int("outputs", width*groups)
}

// newFilterGradient cuts the sum over pixels into slabs, or few threads would have work.
func newFilterGradient(op ops.FilterGradient, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	const leastSlab, mostPartial = 256, 16 << 20
	if !isImage(n.In[0]) {
		return nil
	}
	return kernel("filter gradient", func(q *queue, c *ops.Call) {
		x, g, y, groups := c.In[0], c.In[1], c.Out[0], op.Conv.Groups
		outputs := y.Dims[0]
		depth := y.Dims[1]
		taps := graph.Size(y.Dims[2:])
		pixels, width := g.Size()/outputs, outputs/groups
		slabs := max(min(pixels/leastSlab, mostPartial/y.Size()), 1)
		partial := q.scratch(tensor.Float32, slabs, taps*depth, outputs)
		if width < leastWidth {
			l := q.begin("direct_filters")
			l.factors(x, g)
			l.array("y", partial)
			l.groups(op.Sweeps(c), depth, width, groups)
			l.int("rows", taps*depth)
			l.int("pixels", pixels)
			l.int("slab", generic.CeilDiv(pixels, slabs))
			l.each(partial.Size())
		} else {
			p := product{
				form: filters, x: x, w: g, y: partial, m: taps * depth, n: width, k: pixels,
				xPitch: depth * groups, wPitch: outputs, yPitch: outputs,
				batch:  newNest([]int{groups, slabs}, []int{depth, 0}, []int{width, 0}, []int{width, y.Size()}),
				sweeps: op.Sweeps(c), depth: depth, slab: generic.CeilDiv(pixels, slabs), slabs: slabs,
			}
			p.run(q)
		}
		kept := newNest([]int{outputs, depth, taps}, []int{1, outputs, depth * outputs})
		reduce(q, ops.Sum, partial, y, kept, newNest([]int{slabs}, []int{y.Size()}))
	}, 2)
}
