package gpu

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// maxElements keeps every index in a kernel within 32 bits, past the end of a tile too.
const maxElements = math.MaxInt32 - 1<<20

// launch gathers the arguments of a kernel. Their declarations are made from the
// same calls, so that Go and C cannot disagree about them.
type launch struct {
	q        *queue
	body     string
	defines  []byte
	fields   []byte // of the struct a
	args     []byte // its contents
	pointers []pointer
	buffers  []driver.Memory
	key      []byte
}

type pointer struct{ name, element string }

// begin starts a launch of one of the files in the kernels folder.
func (q *queue) begin(body string) *launch {
	l := &q.launch
	*l = launch{
		q: q, body: body, defines: l.defines[:0], fields: l.fields[:0], args: l.args[:0],
		pointers: l.pointers[:0], buffers: l.buffers[:0], key: l.key[:0],
	}
	return l
}

func join(to []byte, parts ...string) []byte {
	for _, part := range parts {
		to = append(to, part...)
	}
	return to
}

// define adds a macro. Each different one is another program to compile.
func (l *launch) define(macro, text string) {
	l.defines = join(l.defines, "#define ", macro, " ", text, "\n")
}

func (l *launch) declare(ctype, name string) {
	l.fields = join(l.fields, "\t", ctype, " ", name, ";\n")
}

// array gives the kernel a pointer to the elements of a remote array.
func (l *launch) array(name string, a *graph.Array) { l.pointer(name, elements[a.DType].stored, a, 0) }

// optional gives the kernel a pointer that it reads only if a flag is set.
func (l *launch) optional(name, flag string, a, otherwise *graph.Array) {
	l.flag(flag, a != nil)
	l.array(name, cmp.Or(a, otherwise))
}

func (l *launch) pointer(name, element string, a *graph.Array, first int) {
	span := a.Size()
	if a.Strides != nil && span > 0 {
		span = ops.ViewOf(a).Span()
	}
	if span > maxElements {
		graph.Failf("%v is too large for a GPU's kernels, which take up to %d elements", a.Type(), maxElements)
	}
	width := a.DType.Bits() / 8
	l.buffers = append(l.buffers, bufferOf(a).span(a.Remote.Offset, span*width))
	l.pointers = append(l.pointers, pointer{name, element})
	l.wide(name+"Offset", int64(a.Remote.Offset+first*width))
}

func (l *launch) word(bits uint32) { l.args = binary.LittleEndian.AppendUint32(l.args, bits) }

func (l *launch) align() { l.args = append(l.args, make([]byte, -len(l.args)&7)...) }

func (l *launch) wide(name string, n int64) {
	l.align()
	l.declare("i64", name)
	l.args = binary.LittleEndian.AppendUint64(l.args, uint64(n))
}

func (l *launch) number(n int) {
	if n > maxElements || n < -maxElements {
		graph.Failf("the size %d is too large for a GPU's kernels, which take up to %d", n, maxElements)
	}
	l.word(uint32(n))
}

func (l *launch) int(name string, n int) {
	l.declare("int", name)
	l.number(n)
}

func (l *launch) flag(name string, set bool) {
	if set {
		l.int(name, 1)
	} else {
		l.int(name, 0)
	}
}

func (l *launch) float(name string, x float64) {
	l.declare("float", name)
	l.word(math.Float32bits(float32(x)))
}

// ints adds a list, in an array of a fixed length.
func (l *launch) ints(name string, list []int, length int) {
	l.declare("int", name+"["+strconv.Itoa(length)+"]")
	for _, n := range list {
		l.number(n)
	}
	l.args = append(l.args, make([]byte, 4*(length-len(list)))...)
}

// loops adds a nest: its rank and sizes, and each list of strides under its name.
func (l *launch) loops(rank, sizes string, n nest, strides ...string) {
	l.int(rank, len(n.sizes))
	l.ints(sizes, n.sizes, tensor.MaxRank)
	for i, name := range strides {
		l.ints(name, n.strides[i], tensor.MaxRank)
	}
}

// window adds up to three sweeps, as the last axes of a Window.
func (l *launch) window(name string, sweeps []ops.Sweep) {
	l.declare("Window", name)
	var fields [6][maxSpatial]int
	for axis := range maxSpatial {
		s := ops.Sweep{In: 1, Out: 1, Kernel: 1, Stride: 1, Dilation: 1}
		if at := axis - maxSpatial + len(sweeps); at >= 0 {
			s = sweeps[at]
		}
		reach := float64(s.Out)*float64(s.Stride) + float64(s.Kernel)*float64(s.Dilation) + float64(s.In+s.Before)
		if reach > maxElements {
			graph.Failf("the window reaches too far for a GPU's kernels")
		}
		for i, n := range [...]int{s.In, s.Out, s.Kernel, s.Stride, s.Dilation, s.Before} {
			fields[i][axis] = n
		}
	}
	for _, field := range fields {
		for _, n := range field {
			l.number(n)
		}
	}
}

// mayFail lets the kernel use FAIL.
func (l *launch) mayFail(s site) {
	f := l.q.openFault()
	if p := l.q.preparing; p != nil {
		p.sitesBefore, p.record = len(f.sites)-len(p.sites), f.record.memory
		p.sites = append(p.sites, s)
	}
	f.sites = append(f.sites, s)
	l.array("fault", &graph.Array{DType: tensor.Int64, Dims: []int{3}, Remote: &graph.Remote{Buffer: f.record}})
	l.int("site", len(f.sites))
}

// each runs a thread for each of some elements.
func (l *launch) each(count int) {
	l.int("count", count)
	l.run(generic.CeilDiv(count, driver.GroupSize))
}

// rows runs a kernel that uses LANES. With across set, neighbouring rows are
// neighbours in memory, and the elements of one are not.
func (l *launch) rows(rows, length int, across bool) {
	const warp, leastShare = 32, 4
	power := func(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }
	lanes := min(power(length/leastShare), driver.GroupSize)
	if across {
		lanes = min(lanes, driver.GroupSize/min(power(rows), warp))
	}
	l.int("rows", rows)
	l.int("length", length)
	l.int("lanes", lanes)
	l.flag("across", across)
	l.run(generic.CeilDiv(rows, driver.GroupSize/lanes))
}

func (l *launch) run(groups int) {
	if groups == 0 {
		return
	}
	l.align()
	k, err := l.q.unit.programs.kernel(l)
	graph.CheckDevice(err)
	launch := driver.Launch{Kernel: k, Groups: groups, Buffers: slices.Clone(l.buffers), Args: slices.Clone(l.args)}
	l.q.submit(command{launch: &launch})
}
