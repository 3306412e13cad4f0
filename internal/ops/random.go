package ops

import (
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Random gives numbers that are uniform in [0, 1), or standard normal, in the
// shape that its first input lists. Each depends on its position and on the
// int64 seed in the second input, and on nothing else.
type Random struct {
	DType  tensor.DType
	Normal bool
}

func (o Random) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	r.Declare(needFloat(o.DType))
	needOne(r.In[1], tensor.Int64, "the seed")
	if r.Counted(0) {
		r.Shape(0, r.Contents(0))
	}
}

var significantBits = map[tensor.DType]int{
	tensor.Float64: 53, tensor.Float32: 24, tensor.Float16: 11, tensor.BFloat16: 8,
}

func (o Random) Run(c *Call) {
	key := mix(load[uint64](c, c.In[1])[0])
	// No more bits than the type holds, so that none rounds up to 1.
	bits := 53
	if !o.Normal {
		bits = significantBits[o.DType]
	}
	uniform := func(i int) float64 {
		return float64(mix(key+uint64(i)*golden)>>(64-bits)) / float64(uint64(1)<<bits)
	}
	produce(c, c.Out[0], func(y []float64) {
		for i := range y {
			y[i] = uniform(2 * i)
			if o.Normal {
				y[i] = math.Sqrt(-2*math.Log(1-y[i])) * math.Cos(2*math.Pi*uniform(2*i+1)) // Box and Muller
			}
		}
	})
}

// UniformFloats gives what [Random] does in float32, from some position on.
func UniformFloats(y []float32, seed int64, first int) {
	const bits = 24
	state := mix(uint64(seed)) + 2*uint64(first)*golden
	for i := range y {
		y[i] = float32(int32(mix(state)>>(64-bits))) / (1 << bits)
		state += 2 * golden % (1 << 64)
	}
}

// golden is the increment of SplitMix64.
const golden = 0x9e3779b97f4a7c15

// mix is the finaliser of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
