package ops

import (
	"math"
	"sync"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Draw gives the next float64 numbers of a stream, in the shape that its input
// lists. They are uniform in [0, 1), or standard normal. The stream is that of
// NumPy's RandomState, with which ONNX's reference gives meaning to a seed.
type Draw struct {
	Normal bool
	stream *twister
}

// NewDraw starts a stream, which all runs share.
func NewDraw(seed uint32, normal bool) Draw {
	t := &twister{}
	for i := range t.state {
		t.state[i] = seed
		seed = 1812433253*(seed^seed>>30) + uint32(i) + 1
	}
	return Draw{normal, t}
}

func (Draw) opaque() {}

func (Draw) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	r.Declare(tensor.Float64)
	if r.Counted(0) {
		r.Shape(0, r.Contents(0))
	}
}

func (o Draw) Run(c *Call) {
	o.stream.Lock()
	defer o.stream.Unlock()
	next := generic.Pick(o.Normal, (*twister).normal, (*twister).uniform)
	produce(c, c.Out[0], func(y []float64) {
		for i := range y {
			y[i] = next(o.stream)
		}
	})
}

// twister is MT19937.
type twister struct {
	sync.Mutex
	state [624]uint32
	at    int
	spare float64 // the second of a pair of normal numbers, or 0
}

func (t *twister) word() uint32 {
	next := (t.at + 1) % len(t.state)
	joined := t.state[t.at]&(1<<31) | t.state[next]&^(1<<31)
	x := t.state[(t.at+397)%len(t.state)] ^ joined>>1 ^ joined&1*0x9908b0df
	t.state[t.at], t.at = x, next
	x ^= x >> 11
	x ^= x << 7 & 0x9d2c5680
	x ^= x << 15 & 0xefc60000
	return x ^ x>>18
}

func (t *twister) uniform() float64 {
	return float64(uint64(t.word()>>5)<<26|uint64(t.word()>>6)) / (1 << 53)
}

// normal is Marsaglia's polar method.
func (t *twister) normal() (x float64) {
	for x, t.spare = t.spare, 0; x == 0; {
		a, b := 2*t.uniform()-1, 2*t.uniform()-1
		if square := a*a + b*b; 0 < square && square < 1 {
			scale := math.Sqrt(-2 * math.Log(square) / square)
			x, t.spare = b*scale, a*scale
		}
	}
	return x
}
