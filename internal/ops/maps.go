package ops

import (
	"unsafe"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Zip gives a sequence with a map for each row of its second input, whose keys
// are its first.
type Zip struct{}

func (Zip) sizing() {}

func (Zip) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	item := graph.Type{Kind: graph.Map, DType: r.In[0].DType, Item: &graph.Type{DType: needReal(r.In[1].DType)}}
	r.Out = append(r.Out, graph.Type{Kind: graph.Sequence, Item: &item})
	if !r.Ranked() {
		return
	}
	if len(r.Dims(0)) != 1 || len(r.Dims(1)) != 2 {
		graph.Failf("want a list of keys and a matrix, got %v and %v", r.In[0], r.In[1])
	}
	agree(r.Dims(0)[0], r.Dims(1)[1], "the numbers of keys and columns")
}

func (Zip) Run(c *Call) {
	rows := c.In[1].Dims[0]
	graph.ByteSize(tensor.Uint8, []int{rows, 3 * int(unsafe.Sizeof(graph.Array{}))}, c.Budget)
	keys, values := c.In[0].Clone(), c.In[1].Clone()
	maps := make([]graph.Array, rows)
	pairs := make([]graph.Array, 2*rows)
	size := len(values.Bytes) / max(rows, 1)
	for i := range maps {
		pair, end := pairs[2*i:2*i+2:2*i+2], (i+1)*size
		pair[0] = keys
		pair[1] = graph.Array{DType: values.DType, Dims: keys.Dims, Bytes: values.Bytes[end-size : end : end]}
		maps[i] = graph.Array{Kind: graph.Map, DType: keys.DType, Items: pair}
	}
	*c.Out[0] = graph.Array{Kind: graph.Sequence, Items: maps}
}

// Entries gives the keys and the values of a map.
type Entries struct{}

func (Entries) sizing() {}

func (Entries) Infer(r *graph.Rule) {
	if len(r.In) != 1 || r.In[0].Kind != graph.Map || r.In[0].Item == nil || r.In[0].Item.Kind != graph.Tensor {
		graph.Failf("want one map, got %v", r.In)
	}
	r.Declare(r.In[0].DType, r.In[0].Item.DType)
	r.Shape(0, graph.Unknowns(1))
	r.Shape(1, graph.Unknowns(1))
}

func (Entries) Run(c *Call) {
	*c.Out[0] = c.In[0].Items[0].Clone()
	*c.Out[1] = c.In[0].Items[1].Clone()
}
