package attention

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Rotary is the kernel of [ops.Rotary], if its angles have a number for every point of a row.
func Rotary(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	x := n.In[0]
	if x.Rank() < 2 {
		return nil
	}
	for _, angles := range n.In[1:] {
		if angles.Rank() < 1 || !angles.Dims[angles.Rank()-1].Mul(graph.Int(2)).Equal(x.Dims[x.Rank()-1]) {
			return nil
		}
	}
	interleaved := n.Op.(ops.Rotary).Interleaved
	newRunner := func() backend.Runner { return &rotary{interleaved: interleaved} }
	return &backend.Kernel{Name: work.KernelName("rotary"), Reads: block.AllStrided, New: newRunner}
}

// rotary takes a matrix of the last two axes at a time.
type rotary struct {
	interleaved    bool
	batch          []int
	rows, depth    int
	x, cos, sin, y matrices
	parts          int
}

func (r *rotary) Bind(c *ops.Call) {
	dims := c.Out[0].Dims
	rank := len(dims)
	r.batch = dims[:rank-2]
	r.rows = dims[rank-2]
	r.depth = dims[rank-1]
	r.x.measure(c.In[0], rank-2)
	r.cos.measure(c.In[1], rank-2)
	r.sin.measure(c.In[2], rank-2)
	r.y.measure(c.Out[0], rank-2)
	r.parts = work.Split(c.Workspace, graph.Size(r.batch), r.rows*r.depth, work.MinElements)
}

func (r *rotary) Run(c *ops.Call) {
	r.x.data = c.In[0].Floats()
	r.cos.data = c.In[1].Floats()
	r.sin.data = c.In[2].Floats()
	r.y.data = c.Out[0].Floats()
	c.Team.For(r.parts, r)
}

func (r *rotary) Do(_, part int) {
	step := max(work.BlockFloats/r.depth, 1)
	if r.cos.stride != r.sin.stride {
		step = 1
	}
	first, end := parallel.Share(graph.Size(r.batch), r.parts, part)
	for matrix := first; matrix < end; matrix++ {
		for row := 0; row < r.rows; row += step {
			k := simd.Rotate{
				Rows: min(step, r.rows-row), Half: r.depth / 2,
				X: r.x.at(r.batch, matrix, row), XStride: r.x.stride,
				Cos: r.cos.at(r.batch, matrix, row), Sin: r.sin.at(r.batch, matrix, row), AngleStride: r.cos.stride,
				Y: r.y.at(r.batch, matrix, row), YStride: r.y.stride,
			}
			if r.interleaved {
				rotateNeighbours(&k)
			} else {
				k.Run()
			}
		}
	}
}

// rotateNeighbours is k.Run for points whose coordinates are side by side.
func rotateNeighbours(k *simd.Rotate) {
	for row := range k.Rows {
		x, y := k.X[row*k.XStride:], k.Y[row*k.YStride:]
		sines := k.Sin[row*k.AngleStride:]
		for i, cos := range k.Cos[row*k.AngleStride:][:k.Half] {
			first, second := x[2*i], x[2*i+1]
			y[2*i] = float32(first*cos) - float32(second*sines[i]) // the conversions forbid fusing
			y[2*i+1] = float32(first*sines[i]) + float32(second*cos)
		}
	}
}
