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
