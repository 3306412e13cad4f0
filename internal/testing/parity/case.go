package parity

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

type (
	value = *graph.Value
	dim   = graph.Dim
)

// runs is how many sets of inputs go through each plan.
const runs = 3

// Case is a graph in the making, and the lengths of its symbols in each run.
type Case struct {
	ops.Builder
	*rand.Rand
	inputs  []value
	outputs []graph.Output
	lengths map[value][runs]int
	// fills make the contents of inputs that cannot be just any floats.
	fills map[value]func(dims []int) *graph.Array

	precision device.Precision
	isExact   bool
	rounds    bool // even above low precision
	// magnitude is that of the values on the way to the results, since a sum may cancel to nothing.
	magnitude float64
}

// NewCase returns an empty case whose choices all follow from a seed.
func NewCase(seed uint64) *Case {
	return &Case{
		Rand:      rand.New(rand.NewPCG(seed, 1)),
		lengths:   map[value][runs]int{},
		magnitude: 1,
		fills:     map[value]func([]int) *graph.Array{},
	}
}

// Symbol returns a dimension that takes some of the given lengths.
func (c *Case) Symbol(lengths ...int) dim {
	v := new(graph.Scope).Input("", graph.TensorType(tensor.Float32, graph.Named(fmt.Sprint("n", len(c.lengths)))))
	var chosen [runs]int
	for i := range chosen {
		chosen[i] = oneOf(c, lengths...)
	}
	c.inputs = append(c.inputs, v)
	c.lengths[v] = chosen
	return v.Dims[0]
}

// Input returns a float32 input. Its dimensions are ints, or Dims made of symbols.
func (c *Case) Input(dims ...any) value { return c.input(toDims(dims)...) }

// Weights returns a random float32 constant.
func (c *Case) Weights(dims ...int) value { return graph.Const(c.floats(dims)) }

// Output adds results to the graph.
func (c *Case) Output(values ...value) {
	for _, v := range values {
		c.outputs = append(c.outputs, graph.Output{Name: fmt.Sprint("y", len(c.outputs)), Value: v})
	}
}

// Graph returns the graph made so far.
func (c *Case) Graph() *graph.Graph { return graph.New(c.inputs, c.outputs) }

// Data returns new contents for the inputs, with the shapes of one run. It
// returns false if that run's lengths make a dimension negative.
func (c *Case) Data(run int) ([]graph.Array, bool) {
	var arrays []graph.Array
	for _, v := range c.inputs {
		dims, ok := c.resolve(v.Dims, run)
		if !ok {
			return nil, false
		}
		fill := c.fills[v]
		if fill == nil {
			fill = c.floats
		}
		arrays = append(arrays, *fill(dims))
	}
	return arrays, true
}

func (c *Case) resolve(dims []dim, run int) ([]int, bool) {
	dims = slices.Clone(dims)
	for i, d := range dims {
		dims[i] = d.Substitute(func(s graph.Source) dim {
			if lengths, ok := c.lengths[s.Value]; ok {
				return graph.Int(lengths[run])
			}
			return graph.Unknown
		})
	}
	numbers, ok := graph.Numbers(dims)
	return numbers, ok && !slices.ContainsFunc(numbers, func(n int) bool { return n < 0 })
}

func (c *Case) input(dims ...dim) value {
	if _, ok := c.resolve(dims, 0); !ok {
		graph.Failf("no input can have the shape %s", graph.FormatDims(dims))
	}
	v := &graph.Value{Type: graph.TensorType(tensor.Float32, dims...)}
	c.inputs = append(c.inputs, v)
	return v
}

// operand returns a constant or an input.
func (c *Case) operand(dims ...dim) value {
	if numbers, static := graph.Numbers(dims); static && c.IntN(3) > 0 {
		return c.Weights(numbers...)
	}
	return c.input(dims...)
}

// floats lie in [-1, 1]. Some are equal and some zero, for comparisons to find;
// the rest have all their bits, so that the order of a sum shows.
func (c *Case) floats(dims []int) *graph.Array {
	data := make([]float32, graph.Size(dims))
	for i := range data {
		bits := c.Uint32()
		data[i] = float32(int32(bits)) / (1 << 31)
		if bits%8 == 0 {
			data[i] = float32(int32(bits)>>30) / 2
		}
	}
	return graph.ArrayOf(data, dims...)
}

func (c *Case) coin() bool { return c.IntN(2) == 0 }

func (c *Case) rarely() bool { return c.IntN(6) == 0 }

// length returns one of some lengths, or now and then a symbol for several.
func (c *Case) length(lengths ...int) dim {
	if c.IntN(4) == 0 {
		return c.Symbol(lengths...)
	}
	return graph.Int(oneOf(c, lengths...))
}

// narrowed returns a shape that broadcasts to dims.
func (c *Case) narrowed(dims []dim) []dim {
	dims = slices.Clone(dims)
	for i := range dims {
		if c.IntN(3) == 0 {
			dims[i] = graph.Int(1)
		}
	}
	if c.IntN(3) == 0 {
		return dims[c.IntN(len(dims)+1):]
	}
	return dims
}

func oneOf[T any](c *Case, choices ...T) T { return choices[c.IntN(len(choices))] }

func listOf(c *Case, n int, choices ...int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = oneOf(c, choices...)
	}
	return list
}

func toDims(list []any) []dim {
	dims := make([]dim, len(list))
	for i, d := range list {
		if n, ok := d.(int); ok {
			d = graph.Int(n)
		}
		dims[i] = d.(dim)
	}
	return dims
}

func scalar(x float64) value { return ops.Scalar(tensor.Float32, x) }

// listing writes a graph a node to a line, for failures.
func listing(g *graph.Graph) string {
	var text strings.Builder
	numbers := map[value]int{}
	name := func(values []value) (names []string) {
		for _, v := range values {
			if ints, ok := v.Ints(); ok && v.Constant != nil && v.DType.IsInteger() {
				names = append(names, fmt.Sprint(ints))
				continue
			}
			if numbers[v] == 0 {
				numbers[v] = len(numbers) + 1
			}
			letter := "v"
			if v.Constant != nil {
				letter = "c"
			}
			names = append(names, fmt.Sprintf("%s%d%s", letter, numbers[v], strings.TrimPrefix(v.String(), "float32")))
		}
		return names
	}
	for _, n := range g.Nodes {
		in := name(n.In)
		fmt.Fprintf(&text, "%v = %s%v %v\n", name(n.Out), graph.OpName(n.Op), n.Op, in)
	}
	fmt.Fprintln(&text, "results", name(g.Results()))
	return text.String()
}
