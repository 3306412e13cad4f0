package attention

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// DeltaRule is the kernel of [ops.DeltaRule]. A head's matrix stays in the cache while all its tokens go by.
func DeltaRule(*graph.Node, *backend.Setup) *backend.Kernel {
	return &backend.Kernel{Name: work.KernelName("delta rule"), New: func() backend.Runner { return &deltaRule{} }}
}

type deltaRule struct {
	call         *ops.Call
	offsets      []int64
	units, parts int // a unit is one head of one sequence
}

func (*deltaRule) Bind(*ops.Call) {}

func (r *deltaRule) Run(c *ops.Call) {
	if c.In[5].Size() == 0 {
		ops.DeltaRule{}.Run(c)
		return
	}
	r.call, r.offsets = c, ops.CarriedOffsets(c)
	dims := c.In[5].Dims
	r.units = dims[0] * dims[1]
	r.parts = work.Split(c.Workspace, r.units, dims[2]*dims[3]*(1+c.In[0].Dims[0]/dims[0]), work.MinElements)
	c.Team.For(r.parts, r)
}

func (r *deltaRule) Do(_, part int) {
	in, out := r.call.In, r.call.Out
	groups, heads := in[0].Dims[1], in[5].Dims[1]
	k := simd.Delta{Depth: in[5].Dims[2], Width: in[5].Dims[3]}
	size := k.Depth * k.Width
	// Sequences differ in length, so each part takes some heads of every one.
	for unit := part; unit < r.units; unit += r.parts {
		sequence, head := unit/heads, unit%heads
		k.S = out[1].Floats()[unit*size:][:size]
		copy(k.S, in[5].Floats()[unit*size:])
		for token := int(r.offsets[sequence]); token < int(r.offsets[sequence+1]); token++ {
			row, shared := token*heads+head, (token*groups+head/(heads/groups))*k.Depth
			k.Q, k.K = in[0].Floats()[shared:], in[1].Floats()[shared:]
			k.V, k.Y = in[2].Floats()[row*k.Width:], out[0].Floats()[row*k.Width:]
			k.Decay, k.Rate = in[3].Floats()[row], in[4].Floats()[row]
			k.Run()
		}
	}
}

// SequenceConv is the kernel of [ops.SequenceConv].
func SequenceConv(*graph.Node, *backend.Setup) *backend.Kernel {
	newRunner := func() backend.Runner { return sequenceConv{} }
	return &backend.Kernel{Name: work.KernelName("sequence convolution"), New: newRunner}
}

type sequenceConv struct{}

func (sequenceConv) Bind(*ops.Call) {}

func (sequenceConv) Run(c *ops.Call) {
	offsets := ops.CarriedOffsets(c)
	earlier, channels := c.In[2].Dims[1], c.In[2].Dims[2]
	size := earlier * channels
	convolve := func(y, x []float32) {
		k := simd.Window{Fold: simd.FoldDot, Channels: channels, Rows: 1, Cols: earlier + 1, Pixels: 1, XCol: channels}
		k.W = c.In[1].Floats()
		for at := 0; at+size < len(x); at += channels {
			k.X, k.Y = x[at:], y[at:]
			k.Run()
		}
	}
	joined := ops.Scratch[float32](c.Workspace, 2*size)
	for sequence, first := range offsets[:len(offsets)-1] {
		start, end := int(first)*channels, int(offsets[sequence+1])*channels
		x, y := c.In[0].Floats()[start:end], c.Out[0].Floats()[start:end]
		// Only the first few tokens reach back to the state.
		copy(joined[:size], c.In[2].Floats()[sequence*size:])
		latest := joined[:size+copy(joined[size:], x)]
		convolve(y, latest)
		if len(x) > size {
			convolve(y[size:], x)
			latest = x
		}
		copy(c.Out[1].Floats()[sequence*size:], latest[len(latest)-size:])
	}
}
