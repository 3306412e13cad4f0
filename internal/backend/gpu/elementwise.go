package gpu

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func newElementwise[T graph.Op](_ T, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	ch := newChain(n)
	if ch == nil {
		return nil
	}
	k := kernel("element-wise", func(q *queue, c *ops.Call) { ch.run(q, c.In, c.Out[0]) }, ch.scalars...)
	k.Reads = slices.Repeat([]ops.Access{ops.Strided}, len(n.In))
	k.Aliases = backend.AnyInput
	return k
}

// These keep a kernel's parameters within the 1,024 bytes that OpenCL promises.
// A chain past them is run a link at a time.
const maxArrays, maxNumbers = 10, 64

// chain is the generated kernel of some element-wise operators.
type chain struct {
	origin          string
	arrays, scalars []int     // the inputs that are read from memory, and those passed as arguments
	parameters      []float64 // of its functions
	divides         bool      // integers, and so may fail
	step, links     string
	names           map[*graph.Value]string
}

// newChain returns nil unless every part of a node has a formula.
func newChain(n *graph.Node) *chain {
	ch := &chain{origin: n.Origin, names: map[*graph.Value]string{}}
	for i, v := range n.In {
		switch {
		case !computes(v.DType):
			return nil
		case ch.names[v] != "":
		case v.Data != nil && v.DType == tensor.Float32 && v.Data.Size() == 1:
			ch.names[v] = fmt.Sprint("a.scalar", len(ch.scalars))
			ch.scalars = append(ch.scalars, i)
		default:
			ch.step += fmt.Sprintf("from[%[1]d] += at * a.strides%[1]d[d]; ", len(ch.arrays))
			ch.assign(v, elements[v.DType].loaded(fmt.Sprintf("x%[1]d[from[%[1]d]]", len(ch.arrays))))
			ch.arrays = append(ch.arrays, i)
		}
	}
	if !ch.emit(n) || len(ch.arrays) > maxArrays || len(ch.scalars)+len(ch.parameters) > maxNumbers {
		return nil
	}
	ch.links += fmt.Sprintf("y[i] = %s;", elements[n.Out[0].DType].narrowed(ch.names[n.Out[0]]))
	ch.names = nil
	return ch
}

func (ch *chain) assign(v *graph.Value, expression string) {
	name := fmt.Sprint("v", len(ch.names))
	ch.names[v] = name
	ch.links += fmt.Sprintf("const %s %s = %s; ", elements[v.DType].wide, name, expression)
}

func (ch *chain) emit(n *graph.Node) bool {
	if composite, ok := n.Op.(ops.Composite); ok {
		y := composite.Expand(&ops.Builder{}, n.In)
		for _, part := range graph.Between(n.In, y) {
			if !ch.emit(part) {
				return false
			}
		}
		ch.assign(n.Out[0], ch.names[y[0]])
		return true
	}
	text, y := formula(n), n.Out[0]
	isUnnamed := func(v *graph.Value) bool { return ch.names[v] == "" }
	if text == "" || !computes(y.DType) || slices.ContainsFunc(n.In, isUnnamed) {
		return false
	}
	if op, ok := n.Op.(ops.Binary); ok && !y.DType.IsFloat() && (op == ops.Div || op == ops.Mod || op == ops.Rem) {
		ch.divides = true
		ch.links = ch.links + fmt.Sprintf("if (%s == 0) { FAIL(0, 0); } ", ch.names[n.In[1]])
	}
	text = variable.ReplaceAllStringFunc(text, func(letter string) string {
		if i := strings.Index("XYZ", letter); i >= 0 {
			return ch.names[n.In[i]]
		}
		op := n.Op.(ops.Unary)
		ch.parameters = append(ch.parameters, map[string]float64{"A": op.Alpha, "B": op.Beta}[letter])
		return fmt.Sprint("a.parameter", len(ch.parameters)-1)
	})
	e := elements[y.DType]
	ch.assign(y, e.loaded(e.narrowed(text)))
	return true
}

func (ch *chain) run(q *queue, in []*graph.Array, y *graph.Array) {
	l := q.begin("elementwise")
	l.define("INPUTS", strconv.Itoa(max(len(ch.arrays), 1)))
	l.define("STEP", ch.step)
	l.define("LINKS", ch.links)
	l.array("y", y)
	strides := make([][]int, len(ch.arrays))
	names := make([]string, len(ch.arrays))
	for i, input := range ch.arrays {
		l.array("x"+strconv.Itoa(i), in[input])
		strides[i] = ops.ViewOf(in[input]).BroadcastStrides(len(y.Dims))
		names[i] = "strides" + strconv.Itoa(i)
	}
	l.loops("rank", "sizes", newNest(y.Dims, strides...), names...)
	for i, input := range ch.scalars {
		l.float("scalar"+strconv.Itoa(i), float64(in[input].Floats()[0]))
	}
	for i, x := range ch.parameters {
		l.float("parameter"+strconv.Itoa(i), x)
	}
	if ch.divides {
		l.mayFail(site{ch.origin, func(_, _ int64) string { return "integer division by zero" }})
	}
	l.each(y.Size())
}
