package nn

import (
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/skiff/skiff/tensor"
)

// Initializer fills a new float32 parameter from a seeded generator.
type Initializer func(t *tensor.Tensor, random *rand.Rand)

// Constant gives every element one value.
func Constant(value float64) Initializer { return each(func(*rand.Rand) float64 { return value }) }

// Uniform draws evenly from [-bound, bound].
func Uniform(bound float64) Initializer {
	return each(func(r *rand.Rand) float64 { return (2*r.Float64() - 1) * bound })
}

// Normal draws from the normal distribution about zero.
func Normal(deviation float64) Initializer {
	return each(func(r *rand.Rand) float64 { return r.NormFloat64() * deviation })
}

// Xavier is the [Initializer] that draws evenly, with the variance 2 / (fan in +
// fan out), for weights [outputs, inputs, kernel...].
func Xavier(t *tensor.Tensor, random *rand.Rand) {
	in, out := fans("Xavier", t.Shape())
	Uniform(math.Sqrt(6/(in+out)))(t, random)
}

// Kaiming is [Xavier] for a normal distribution with the variance 2 / fan in, which suits Relu.
func Kaiming(t *tensor.Tensor, random *rand.Rand) {
	in, _ := fans("Kaiming", t.Shape())
	Normal(math.Sqrt(2/in))(t, random)
}

// Initialize draws again the parameter that has a name within m, in place of its
// layer's choice.
func (m *Module) Initialize(name string, init Initializer) {
	v := m.Get(name)
	if !slices.Contains(m.model.params, v) {
		panic(misuse("Initialize", "there is no parameter %q", m.prefix+name))
	}
	contents := m.draw("Initialize", v.Name(), init, v.Shape().Dims())
	if err := v.Set(contents); err != nil {
		panic(misuse("Initialize", "%w", err))
	}
}

func (m *Module) draw(op, name string, init Initializer, dims []int) *tensor.Tensor {
	if init == nil || slices.ContainsFunc(dims, func(d int) bool { return d < 1 }) {
		panic(misuse(op, "%q has the shape %v, and wants positive dimensions and an initializer", name, dims))
	}
	t := tensor.Zeros(tensor.Float32, dims...)
	init(t, m.generator(name))
	return t
}

func (m *Module) generator(name string) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return rand.New(rand.NewPCG(uint64(m.model.seed), hash.Sum64()))
}

func each(draw func(*rand.Rand) float64) Initializer {
	return func(t *tensor.Tensor, random *rand.Rand) {
		data := tensor.Data[float32](t)
		for i := range data {
			data[i] = float32(draw(random))
		}
	}
}

func fans(op string, shape tensor.Shape) (in, out float64) {
	if shape.Rank() < 2 {
		panic(misuse(op, "the shape is [%v], want outputs and inputs", shape))
	}
	kernel := shape.Slice(2, shape.Rank()).Size()
	return float64(shape.At(1) * kernel), float64(shape.At(0) * kernel)
}

// scaledTo is PyTorch's default for weights and biases that have some fan in.
func scaledTo(fanIn int) Initializer { return Uniform(1 / math.Sqrt(float64(fanIn))) }
