package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Collect makes a sequence of its inputs, an optional of its one or none, or a
// map of its keys and values.
type Collect struct {
	Kind graph.Kind
	Item graph.Type // only its kind and element type count
}

func (Collect) sizing() {}

func (o Collect) Infer(r *graph.Rule) {
	t := graph.Type{Kind: o.Kind, Item: &graph.Type{Kind: o.Item.Kind, DType: o.Item.DType, Item: o.Item.Item}}
	items := r.In
	if o.Kind == graph.Map {
		r.Tensors(2, 2)
		agree(r.In[0].Size(), r.In[1].Size(), "the numbers of keys and values")
		t.DType, items = r.In[0].DType, r.In[1:]
	}
	if o.Kind == graph.Optional && len(items) > 1 {
		graph.Failf("an optional cannot hold %d values", len(items))
	}
	for _, item := range items {
		either(item, o.Item)
	}
	r.Out = append(r.Out, t)
}

func (o Collect) Run(c *Call) {
	*c.Out[0] = graph.Array{Kind: o.Kind, DType: c.Rule.Out[0].DType, Items: make([]graph.Array, len(c.In))}
	size := 0
	for i, a := range c.In {
		c.spend(&size, a.Footprint())
		c.Out[0].Items[i] = a.Clone()
	}
}

// Length gives the int64 number of items in a sequence or an optional.
type Length struct{}

func (Length) Infer(r *graph.Rule) {
	needContainer(r, 1, 1)
	r.Declare(tensor.Int64)
	r.Shape(0, nil)
}

func (Length) Run(c *Call) {
	produce(c, c.Out[0], func(y []int64) { y[0] = int64(len(c.In[0].Items)) })
}

// ItemAt gives the item of a sequence or an optional at the position that its
// second input says.
type ItemAt struct {
	// Item is the item's type, which the run-time type of an empty container
	// cannot tell.
	Item graph.Type
}

func (ItemAt) sizing() {}

func (o ItemAt) Infer(r *graph.Rule) {
	needContainer(r, 2, 2)
	r.Out = append(r.Out, graph.Type{Kind: o.Item.Kind, DType: o.Item.DType, Item: o.Item.Item})
}

func (ItemAt) Run(c *Call) {
	items := c.In[0].Items
	*c.Out[0] = items[Position(load[int64](c, c.In[1])[0], len(items))]
}

// Splice gives a sequence that has its third input inserted at the position
// that its second says, or with no third input has the item there removed.
type Splice struct{}

func (Splice) sizing() {}

func (Splice) Infer(r *graph.Rule) {
	needContainer(r, 2, 3)
	if len(r.In) == 3 && r.In[0].Item != nil {
		either(*r.In[0].Item, r.In[2])
	}
	r.Out = append(r.Out, graph.Type{Kind: graph.Sequence, Item: r.In[0].Item})
}

func (Splice) Run(c *Call) {
	items, index := c.In[0].Items, load[int64](c, c.In[1])[0]
	at := len(items)
	if index != int64(at) || len(c.In) == 2 {
		at = Position(index, at)
	}
	if len(c.In) == 2 {
		items = slices.Concat(items[:at], items[at+1:])
	} else {
		if err := c.Budget.Check(c.In[0].Footprint() + c.In[2].Footprint()); err != nil {
			graph.Failf("the sequence %w", err)
		}
		items = slices.Concat(items[:at], []graph.Array{c.In[2].Clone()}, items[at:])
	}
	*c.Out[0] = graph.Array{Kind: graph.Sequence, Items: items}
}

// needContainer checks for a sequence or an optional, and then a position.
func needContainer(r *graph.Rule, least, most int) {
	if len(r.In) < least || len(r.In) > most {
		graph.Failf("wrong number of inputs: %d", len(r.In))
	}
	if kind := r.In[0].Kind; kind != graph.Sequence && kind != graph.Optional {
		graph.Failf("input 0 is %v, want a sequence or an optional", r.In[0])
	}
	if len(r.In) > 1 {
		needOne(r.In[1], generic.Pick(r.In[1].DType == tensor.Int32, tensor.Int32, tensor.Int64), "the position")
	}
}
