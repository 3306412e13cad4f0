package gpu

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// form says how the tiled kernel reads its factors; gemm.cl describes each.
type form int

const (
	plain form = iota
	forward
	transposed
	filters
)

// tile is the side of the block of results that one group makes.
const tile = 64

// product is a batch of matrix products, y = x·w.
type product struct {
	form                   form
	m, n, k                int
	x, w, y                *graph.Array
	xPitch, wPitch, yPitch int
	wTransposed            bool
	batch                  nest // through x, w and y
	epilogue               epilogue
	prologue               prologue
	// The vendor's library may round the factors to 16 bits, or take the left as the sum of two bfloat16.
	half, split bool

	// A convolution's sum is over taps, and then over the depth of a group.
	sweeps []ops.Sweep
	depth  int
	// A filter's gradient is summed in slabs of some pixels.
	slab, slabs int
}

// epilogue is the work that follows a product while its sums are at hand.
type epilogue struct {
	bias, residual   *graph.Array
	activation, then ops.Unary
}

// usual are the activations that share one program, since a tile is slow to compile.
var usual = []ops.Function{
	ops.Same, ops.Clip, ops.LeakyRelu, ops.HardSigmoid, ops.HardSwish,
	ops.Sigmoid, ops.Silu, ops.Gelu, ops.GeluTanh, ops.Tanh,
}

// activations has, for each function, the source of an activate that knows it.
var activations = func() map[ops.Function]string {
	sources := map[ops.Function]string{}
	for fn := range floatFunctions {
		source := "FUNCTION float activate(int function, float X, float A, float B) {\n"
		known := usual
		if !slices.Contains(usual, fn) {
			known = []ops.Function{fn}
		}
		for _, one := range known {
			source += fmt.Sprintf("\tif (function == %d) return %s;\n", one, floatFunctions[one])
		}
		sources[fn] = source + "\treturn X;\n}\n"
	}
	return sources
}()

func (l *launch) epilogue(t epilogue, y *graph.Array) {
	l.defines = join(l.defines, activations[t.activation.Fn])
	l.array("y", y)
	l.optional("bias", "biased", t.bias, y)
	l.optional("residual", "adds", t.residual, y)
	l.int("function", int(t.activation.Fn))
	l.float("alpha", t.activation.Alpha)
	l.float("beta", t.activation.Beta)
	if t.then.Fn == ops.Same {
		t.then.Alpha = 1
		t.then.Beta = math.Copysign(0, -1) // adding -0 changes no number
	}
	l.float("gain", t.then.Alpha)
	l.float("shift", t.then.Beta)
}

func (l *launch) factors(x, w *graph.Array) {
	l.define("WEIGHT(v)", elements[w.DType].loaded("v"))
	l.array("x", x)
	l.array("w", w)
}

func (p *product) run(q *queue) {
	batch := graph.Size(p.batch.sizes)
	if p.m == 0 || p.n == 0 || batch == 0 || p.delegate(q) {
		return
	}
	l := q.begin("gemm")
	l.defines = join(l.defines, "#define PLAIN 0\n#define FORWARD 1\n#define TRANSPOSED 2\n#define FILTERS 3\n")
	l.define("FORM", strconv.Itoa(int(p.form)))
	l.factors(p.x, p.w)
	l.epilogue(p.epilogue, p.y)
	l.int("m", p.m)
	l.int("n", p.n)
	l.int("k", p.k)
	l.int("xPitch", p.xPitch)
	l.int("wPitch", p.wPitch)
	l.int("yPitch", p.yPitch)
	l.flag("transposed", p.wTransposed)
	l.loops("rank", "sizes", p.batch, "xNext", "wNext", "yNext")
	if p.form != plain {
		l.window("window", p.sweeps)
		l.int("depth", p.depth)
		l.int("slab", p.slab)
		l.int("slabs", p.slabs)
	}
	l.run(generic.CeilDiv(p.m, tile) * generic.CeilDiv(p.n, tile) * batch)
}
