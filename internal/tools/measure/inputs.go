package measure

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// The sizes of open dimensions that the user says nothing of.
const (
	usualChannels = 3
	usualSide     = 224
	usualLength   = 128
)

// sizes holds the dimensions settled so far, by their names.
type sizes map[string]int

// MakeUp returns the given inputs, and seeded values for all others that a model
// needs. shapes has dimensions by the name of an input, or one size by the name
// of a dimension. A size applies wherever its dimension's name appears.
func MakeUp(
	ports []skiff.Port, given map[string]*tensor.Tensor, shapes map[string][]int,
) (map[string]*tensor.Tensor, error) {
	known, err := knownSizes(ports, given, shapes)
	if err != nil {
		return nil, err
	}
	random := rand.New(rand.NewPCG(1, 2))
	inputs := map[string]*tensor.Tensor{}
	maps.Copy(inputs, given)
	for _, port := range ports {
		dims, shaped := shapes[port.Name]
		switch {
		case given[port.Name] != nil || port.Optional && !shaped:
			continue
		case port.DType == tensor.Invalid:
			return nil, fmt.Errorf("input %q is %s: only tensors can be made up", port.Name, port.Type)
		case port.AnyRank && !shaped:
			return nil, fmt.Errorf("input %q may have any rank: give --shape %s=DIMS", port.Name, port.Name)
		case !shaped:
			dims = known.dims(port)
		}
		meta := tensor.Meta{DType: port.DType, Shape: tensor.ShapeOf(dims...)}
		t, err := tensor.Alloc(tensor.DefaultAllocator(), meta)
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", port.Name, err)
		}
		fill(t, strings.ToLower(port.Name), random)
		inputs[port.Name] = t
	}
	return inputs, nil
}

// knownSizes returns the dimensions that the user's shapes and tensors settle.
func knownSizes(ports []skiff.Port, given map[string]*tensor.Tensor, shapes map[string][]int) (sizes, error) {
	known := sizes{}
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		if err := known.state(name, shapes[name], ports); err != nil {
			return nil, err
		}
		if given[name] != nil {
			return nil, fmt.Errorf("input %q has both a file and a shape", name)
		}
	}
	for _, port := range ports {
		if t := given[port.Name]; t != nil {
			known.learn(port, t.Shape().Dims())
		}
	}
	known.coverCache(ports)
	return known, nil
}

func (s sizes) state(name string, dims []int, ports []skiff.Port) error {
	var inputs, dimensions []string
	for _, port := range ports {
		if port.Name == name {
			s.learn(port, dims)
			return nil
		}
		inputs = append(inputs, port.Name)
		dimensions = append(dimensions, port.DimNames...)
	}
	slices.Sort(dimensions)
	dimensions = slices.DeleteFunc(slices.Compact(dimensions), func(name string) bool { return name == "" })
	if !slices.Contains(dimensions, name) {
		return fmt.Errorf("the model has no input or dimension %q: its inputs are %q, and its dimensions %q",
			name, inputs, dimensions)
	}
	if len(dims) != 1 {
		return fmt.Errorf("%q is a dimension: want one size, got %d", name, len(dims))
	}
	s[name] = dims[0]
	return nil
}

func (s sizes) learn(port skiff.Port, dims []int) {
	if len(dims) != port.Shape.Rank() {
		return // the run will say so
	}
	for axis, n := range dims {
		if port.Shape.At(axis) < 0 {
			s[dimName(port, axis)] = n
		}
	}
}

// coverCache sizes a decoder's mask for both its KV cache and its new tokens, which
// few exporters state.
func (s sizes) coverCache(ports []skiff.Port) {
	find := func(word string, rank int) int {
		fits := func(p skiff.Port) bool { return mentions(p.Name, word) && p.Shape.Rank() == rank }
		return slices.IndexFunc(ports, fits)
	}
	mask := find("attention_mask", 2)
	ids := find("input_ids", 2)
	cache := find("past", 4)
	if mask >= 0 && ids >= 0 && cache >= 0 {
		total := s.dims(ports[cache])[2] + s.dims(ports[ids])[1]
		if name := dimName(ports[mask], 1); !strings.Contains(name, "+") {
			s.size(name, total)
		}
	}
}

// dimName names an anonymous dimension by its position, so that the ids and the
// mask of a model that names none still agree.
func dimName(port skiff.Port, axis int) string {
	if port.DimNames[axis] != "" {
		return port.DimNames[axis]
	}
	return fmt.Sprintf("axis %d of %d", axis, port.Shape.Rank())
}

func (s sizes) dims(port skiff.Port) []int {
	dims := port.Shape.Dims()
	for axis, n := range dims {
		if n < 0 {
			dims[axis] = s.size(dimName(port, axis), usualSize(port, axis))
		}
	}
	return dims
}

// size settles a dimension, whose name may be a sum such as "past + 1".
func (s sizes) size(name string, usual int) int {
	if n, ok := s[name]; ok {
		return n
	}
	if n, err := strconv.Atoi(name); err == nil && n >= 0 {
		return n
	}
	if first, rest, isSum := strings.Cut(name, "+"); isSum {
		return s.size(strings.TrimSpace(first), usual) + s.size(strings.TrimSpace(rest), usual)
	}
	s[name] = usual
	return usual
}

func usualSize(port skiff.Port, axis int) int {
	name := strings.ToLower(port.DimNames[axis])
	rank := port.Shape.Rank()
	if mentions(name, "batch") || axis == 0 && !mentions(name, "seq", "length") {
		return 1
	}
	isImage := rank == 4 && !mentions(name, "seq", "past", "length")
	if !isImage {
		return usualLength
	}
	channelsFirst := port.Shape.At(3) != usualChannels && !mentions(name, "height")
	if mentions(name, "channel") || axis == 1 && channelsFirst {
		return usualChannels
	}
	return usualSide
}

func mentions(name string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

// fill writes values that any model of the kind accepts: nothing is masked, and
// every id is in the smallest of vocabularies.
func fill(t *tensor.Tensor, name string, random *rand.Rand) {
	dtype := t.DType()
	size := t.Shape().Size()
	if dtype == tensor.String {
		for i := range size {
			tensor.Data[string](t)[i] = "text"
		}
	}
	if !graph.IsReal(dtype) {
		return
	}
	value := func(int) float64 { return 1 }
	switch {
	case mentions(name, "mask") || dtype == tensor.Bool:
	case dtype.IsFloat():
		value = func(int) float64 { return random.Float64() }
	case dtype.Bits() == 8:
		value = func(int) float64 { return float64(random.IntN(128)) }
	case mentions(name, "type", "segment"):
		return
	case mentions(name, "position") && t.Shape().Rank() > 0:
		value = func(i int) float64 { return float64(i % t.Shape().At(-1)) }
	}
	var chunk [1024]float64
	for from := 0; from < size; from += len(chunk) {
		values := chunk[:min(len(chunk), size-from)]
		for i := range values {
			values[i] = value(from + i)
		}
		graph.Narrow(t.Bytes()[from*(dtype.Bits()/8):], dtype, values)
	}
}
