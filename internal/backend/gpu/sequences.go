package gpu

import (
	"cmp"
	"fmt"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// These are the rows of queries, and the columns of values, that one group of sequences.cl takes.
const attentionRows, attentionColumns = 16, 128

// unsoundSequence is the message for offsets or pages that a kernel has found wrong.
func unsoundSequence(sequence, count int64) string {
	return fmt.Sprintf("the offsets or the pages of sequence %d of %d do not fit the tokens", sequence, count)
}

// offsets adds those of some sequences, which end at a number of tokens. A kernel reads and checks them
// itself, so that its arguments stay the same from one step of a generation to the next.
func (l *launch) offsets(offsets *graph.Array, tokens int, origin string) {
	if offsets.Size() < 2 { // so the kernel would find no sequence to check
		graph.Failf("the offsets have no sequence, and do not fit the tokens")
	}
	l.array("offsets", offsets)
	l.int("sequences", offsets.Size()-1)
	l.int("tokens", tokens)
	l.mayFail(site{origin, unsoundSequence})
}

// strides adds those of an array's first axes, under some names.
func (l *launch) strides(a *graph.Array, names ...string) {
	for axis, stride := range ops.ViewOf(a).Strides[:len(names)] {
		l.int(names[axis], stride)
	}
}

func newSequenceAttention(op ops.SequenceAttention, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	origin := n.Origin
	k := kernel("sequence attention", func(q *queue, c *ops.Call) {
		queries, keys, values, y := c.In[0], c.In[1], c.In[2], c.Out[0]
		tokens, heads, groups := queries.Dims[0], queries.Dims[1], keys.Dims[1]
		var bias *graph.Array
		if op.Biased {
			bias = c.In[len(c.In)-1]
		}
		l := q.begin("sequences")
		l.computeWith(keys.DType, y.DType)
		l.array("queries", queries)
		l.array("keys", keys)
		l.array("values", values)
		l.array("keyOffsets", c.In[4])
		l.optional("bias", "biased", bias, y)
		l.array("y", y)
		l.offsets(c.In[3], tokens, origin)
		l.strides(queries, "queryToken", "queryHead")
		l.keysAndValues(op, c)
		l.int("heads", heads)
		l.int("groups", groups)
		l.int("depth", queries.Dims[2])
		l.int("width", y.Dims[2])
		l.flag("causal", op.Causal)
		l.int("window", min(cmp.Or(op.Window, maxElements), maxElements/2))
		l.int("span", cmp.Or(bias, y).Dims[1])
		l.float("scale", op.Scale)
		l.float("softCap", op.SoftCap)
		tiles := tokens*(heads/groups)/attentionRows + c.In[3].Size() - 1
		l.run(tiles * groups * generic.CeilDiv(y.Dims[2], attentionColumns))
	})
	stored := generic.Pick(op.Paged, ops.Dense, ops.Strided)
	k.Reads = []ops.Access{ops.Strided, stored, stored}
	return k
}

// keysAndValues says where they lie. Without pages, they are as one page that has them all.
func (l *launch) keysAndValues(op ops.SequenceAttention, c *ops.Call) {
	stridesOf := func(a *graph.Array, keys bool) ops.PageStrides {
		if op.Paged {
			return ops.WritePages{Keys: keys}.Strides(a.Dims)
		}
		strides := ops.ViewOf(a).Strides
		return ops.PageStrides{Position: strides[0], Head: strides[1], Element: 1}
	}
	table := generic.Pick(op.Paged, 5, 4) // or any list, which is then not read
	l.array("pages", c.In[table])
	l.int("most", c.In[table].Dims[len(c.In[table].Dims)-1])
	l.int("room", c.In[1].Dims[0])
	l.pageStrides("key", stridesOf(c.In[1], true))
	l.pageStrides("value", stridesOf(c.In[2], false))
}

func (l *launch) pageStrides(name string, s ops.PageStrides) {
	l.declare("Pages", name)
	for _, n := range []int{s.Length, s.Page, s.Head, s.Position, s.Element} {
		l.number(n)
	}
}

// slots adds those that rows are written to, among some pages.
func (l *launch) slots(slots, pages *graph.Array, s ops.PageStrides, origin string) {
	l.define("STORE(v)", elements[pages.DType].narrowed("v"))
	l.array("slots", slots)
	l.int("room", pages.Dims[0]*s.Length)
	l.mayFail(site{origin, ops.UnknownSlot})
}

func newWritePages(op ops.WritePages, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	if n.In[1].DType != tensor.Float32 {
		return nil
	}
	origin := n.Origin
	k := kernel("write pages", func(q *queue, c *ops.Call) {
		pages, rows := c.Out[0], c.In[1]
		l := q.begin("pages")
		l.array("x", rows)
		l.array("y", pages)
		l.int("heads", rows.Dims[1])
		l.int("width", rows.Dims[2])
		l.strides(rows, "fromToken", "fromHead")
		l.pageStrides("to", op.Strides(pages.Dims))
		l.slots(c.In[2], pages, op.Strides(pages.Dims), origin)
		l.each(rows.Size())
	})
	k.Reads = []ops.Access{ops.Dense, ops.Strided}
	k.Aliases = backend.UpdatesFirstInput
	return k
}

func newWriteRotated(_ ops.WriteRotated, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	origin := n.Origin
	k := kernel("rotate and write pages", func(q *queue, c *ops.Call) {
		in, keyPages, valuePages := ops.RotatedOperandsOf(c.In), c.Out[0], c.Out[1]
		heads, groups, points, width := in.Q.Dims[1], in.K.Dims[1], in.Q.Dims[2]/2, in.V.Dims[2]
		keyStrides := ops.WritePages{Keys: true}.Strides(keyPages.Dims)
		l := q.begin("rotated_pages")
		l.array("queries", in.Q)
		l.array("keys", in.K)
		l.array("values", in.V)
		l.array("cosines", in.Cos)
		l.array("sines", in.Sin)
		l.array("keyPages", keyPages)
		l.array("valuePages", valuePages)
		l.array("y", c.Out[2])
		l.int("heads", heads)
		l.int("groups", groups)
		l.int("points", points)
		l.int("width", width)
		l.strides(in.Q, "queryToken", "queryHead")
		l.strides(in.K, "keyToken", "keyHead")
		l.strides(in.V, "valueToken", "valueHead")
		l.pageStrides("key", keyStrides)
		l.pageStrides("value", ops.WritePages{}.Strides(valuePages.Dims))
		l.slots(in.Slots, keyPages, keyStrides, origin)
		l.each(in.Q.Dims[0] * ((heads+groups)*points + groups*width))
	})
	k.Reads = []ops.Access{ops.Dense, ops.Dense, ops.Strided, ops.Strided, ops.Strided}
	k.Aliases = backend.UpdatesFirstTwoInputs
	return k
}

func newSequenceConv(_ ops.SequenceConv, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	origin := n.Origin
	return kernel("sequence convolution", func(q *queue, c *ops.Call) {
		x, before := c.In[0], c.In[2]
		l := q.begin("sequence_conv")
		l.array("x", x)
		l.array("w", c.In[1])
		l.array("before", before)
		l.array("y", c.Out[0])
		l.array("after", c.Out[1])
		l.offsets(c.In[3], x.Dims[0], origin)
		l.int("earlier", before.Dims[1])
		l.int("channels", x.Dims[1])
		l.each(x.Size() + before.Size())
	})
}

func newDeltaRule(_ ops.DeltaRule, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	origin := n.Origin
	return kernel("delta rule", func(q *queue, c *ops.Call) {
		dims := c.In[5].Dims
		l := q.begin("delta_rule")
		for i, name := range []string{"queries", "keys", "values", "decays", "rates", "before"} {
			l.array(name, c.In[i])
		}
		l.array("y", c.Out[0])
		l.array("after", c.Out[1])
		l.offsets(c.In[6], c.In[0].Dims[0], origin)
		l.int("groups", c.In[0].Dims[1])
		l.int("heads", dims[1])
		l.int("depth", dims[2])
		l.int("width", dims[3])
		l.each(dims[0] * dims[1] * dims[3])
	})
}
