package ops

import (
	"fmt"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// A KV cache is pages, each with room for some positions of one sequence:
//
//	keys    [pages, heads, depth, positions]
//	values  [pages, heads, positions, width]
//
// So each is the right side of a product as it lies. A slot is one position of one page,
// counted on through the pages.

// PageLength is the positions in a page that tuned kernels take.
const PageLength = 64

// narrowsInPages reports whether pages of some type hold keys and values of another, rounded.
func narrowsInPages(rows, pages tensor.DType) bool {
	return rows == tensor.Float32 && pages == tensor.Float16
}

// WritePages gives its first input, which is pages, with the rows of its second,
// [tokens, heads, width], written in the int64 slots that its third lists.
type WritePages struct {
	// Keys says that the pages have their positions last.
	Keys bool
}

func (WritePages) updater() {}

// axes returns those of the pages' positions and of their elements.
func (o WritePages) axes() (positions, elements int) {
	if o.Keys {
		return 3, 2
	}
	return 2, 3
}

func (o WritePages) Infer(r *graph.Rule) {
	r.Tensors(3, 3)
	r.Declare(needReal(r.In[0].DType))
	if !narrowsInPages(r.In[1].DType, r.In[0].DType) {
		needType(r.In[1], r.In[0].DType)
	}
	needType(r.In[2], tensor.Int64)
	if !r.ShapeLike(0, 0) || !r.Ranked() {
		return
	}
	pages := r.Dims(0)
	rows := r.Dims(1)
	slots := r.Dims(2)
	if len(pages) != 4 || len(rows) != 3 || len(slots) != 1 {
		graph.Failf("want pages, rows and a list of slots, got %v, %v and %v", r.In[0], r.In[1], r.In[2])
	}
	_, elements := o.axes()
	agree(rows[0], slots[0], "the numbers of rows and slots")
	agree(rows[1], pages[1], "the heads of the rows and the pages")
	agree(rows[2], pages[elements], "the widths of the rows and the pages")
}

// PageStrides says where the elements of a row go.
type PageStrides struct {
	Length                        int // of a page, in positions
	Page, Head, Position, Element int
}

// Strides returns those of pages with some dimensions.
func (o WritePages) Strides(dims []int) PageStrides {
	positions, elements := o.axes()
	stride := func(axis int) int { return graph.Size(dims[axis+1:]) }
	return PageStrides{dims[positions], stride(0), stride(1), stride(positions), stride(elements)}
}

func (o WritePages) Run(c *Call) {
	pages, rows := c.Out[0], c.In[1]
	if rows.DType != pages.DType {
		rows = Evaluate(Cast{To: pages.DType}, []*graph.Array{rows}, c.Budget)[0]
	}
	heads, width := rows.Dims[1], rows.Dims[2]
	strides := o.Strides(pages.Dims)
	room := int64(pages.Dims[0] * strides.Length)
	var region Region
	region.Nest(heads, width, strides.Head)
	region.Nest(width, 1, strides.Element)
	for i, slot := range load[int64](c, c.In[2]) {
		if slot < 0 || slot >= room {
			graph.Failf("%s", UnknownSlot(slot, room))
		}
		page := int(slot) / strides.Length
		position := int(slot) % strides.Length
		region.From = i * heads * width
		region.To = page*strides.Page + position*strides.Position
		region.Copy(pages, rows)
	}
}

// UnknownSlot is the message for a slot that no page has.
func UnknownSlot(slot, count int64) string {
	return fmt.Sprintf("slot %d is out of range: the pages have %d", slot, count)
}

// WriteRotated is all that a decoder's layer does between its projections and its attention. It turns the queries
// and the keys as [Rotary] does, and writes the keys and the values as [WritePages] does. Its inputs are
// [RotatedOperands], and its outputs the pages of keys, those of values, and the queries.
// Only the compiler makes one, for a device on which each step has a cost of its own.
type WriteRotated struct{}

// RotatedOperands are the inputs of a [WriteRotated], in order. Cos and Sin are [tokens, 1, depth/2].
type RotatedOperands[T any] struct{ KeyPages, ValuePages, Q, K, V, Cos, Sin, Slots T }

// RotatedOperandsOf sorts a list that has an entry for each.
func RotatedOperandsOf[T any](in []T) RotatedOperands[T] {
	return RotatedOperands[T]{in[0], in[1], in[2], in[3], in[4], in[5], in[6], in[7]}
}

func (WriteRotated) Infer(r *graph.Rule) {
	r.Tensors(8, 8)
	in := RotatedOperandsOf(r.In)
	needType(in.ValuePages, in.KeyPages.DType)
	r.Declare(in.KeyPages.DType, in.KeyPages.DType, tensor.Float32)
	if !r.Ranked() {
		return
	}
	q, k := operandDims(r, 2, tensor.Float32, 3, "the queries"), operandDims(r, 3, tensor.Float32, 3, "the keys")
	v := operandDims(r, 4, tensor.Float32, 3, "the values")
	keyPages := operandDims(r, 0, in.KeyPages.DType, 4, "the pages of keys")
	angles := []graph.Dim{q[0], graph.Int(1), q[2].Div(graph.Int(2))}
	for input, want := range [][]graph.Dim{
		0: {keyPages[0], k[1], q[2], keyPages[3]}, 1: {keyPages[0], k[1], keyPages[3], v[2]},
		3: {q[0], k[1], q[2]}, 4: {q[0], k[1], v[2]}, 5: angles, 6: angles, 7: q[:1],
	} {
		if want != nil && !graph.MayEqual(r.Dims(input), want) {
			graph.Failf("input %d is %v, want %s", input, r.In[input], graph.FormatDims(want))
		}
	}
	for output := range 3 {
		r.ShapeLike(output, output)
	}
}

func (WriteRotated) Expand(b *Builder, list []Value) []Value {
	in := RotatedOperandsOf(list)
	return []Value{
		b.Op(WritePages{Keys: true}, in.KeyPages, b.Op(Rotary{}, in.K, in.Cos, in.Sin), in.Slots),
		b.Op(WritePages{}, in.ValuePages, in.V, in.Slots),
		b.Op(Rotary{}, in.Q, in.Cos, in.Sin),
	}
}
