package simd

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"unsafe"
)

var (
	nan      = float32(math.NaN())
	inf      = float32(math.Inf(1))
	negZero  = float32(math.Copysign(0, -1))
	specials = []float32{nan, inf, -inf, 0, negZero}
)

// using has every family choose again, as if the processor had only some features.
func using(features Features, f func()) {
	choose := func(features Features) {
		available = features
		for _, family := range families {
			family.choose(features)
		}
	}
	defer choose(available)
	choose(features)
	f()
}

func eachSet(t *testing.T, test func(t *testing.T)) {
	for _, set := range instructionSets {
		if detect(allFeatures).Has(set.needs) {
			using(set.needs, func() { t.Run(Name(), test) })
		}
	}
}

type kernel interface{ Run() }

// A trial is one random call of a kernel, whose buffers are exactly as long as
// it needs and lie against guard pages.
type trial struct {
	*rand.Rand
	regions [][]float32
	atEnd   bool // which of a region's guard pages the buffer touches
	buffers [][]float32
	wants   map[*float32]float64
	// wantedBits are for outputs that are no floats.
	wantedBits map[*float32]uint32
}

func (r *trial) between(low, high int) int { return low + r.IntN(high-low+1) }
func (r *trial) flip() bool                { return r.IntN(2) == 0 }
func (r *trial) value() float32            { return 2*r.Float32() - 1 }

// stride is n, or a little more.
func (r *trial) stride(n int) int { return n + r.IntN(2)*r.IntN(9) }

// extent is the length of rows of cols elements, stride apart.
func extent(rows, stride, cols int) int {
	if rows <= 0 || cols <= 0 {
		return 0
	}
	return (rows-1)*stride + cols
}

func (r *trial) output(n int) []float32 {
	s := r.regions[len(r.buffers)]
	if r.atEnd {
		s = s[len(s)-n:]
	}
	s = s[:n:n]
	for i := range s {
		s[i] = nan
	}
	r.buffers = append(r.buffers, s)
	return s
}

func (r *trial) input(n int) []float32 {
	s := r.output(n)
	for i := range s {
		s[i] = r.value()
	}
	return s
}

func (r *trial) optional(n int) []float32 {
	if r.flip() {
		return nil
	}
	return r.input(n)
}

// spiked sometimes replaces about one in every so many values with a special one.
func (r *trial) spiked(s []float32, every int) []float32 {
	if r.flip() {
		for range (len(s) + every - 1) / every {
			s[r.IntN(len(s))] = specials[r.IntN(len(specials))]
		}
	}
	return s
}

// offsets is an ascending table.
func (r *trial) offsets(n, maxGap int) []int32 {
	table := unsafe.Slice((*int32)(unsafe.Pointer(&r.output(n)[0])), n)
	next := 0
	for i := range table {
		next += r.IntN(maxGap + 1)
		table[i] = int32(next)
	}
	return table
}

func (r *trial) clamp() Clamp {
	return Clamp{r.flip(), -r.Float32(), []float32{r.Float32(), inf}[r.IntN(2)]}
}

func clamped(c Clamp, x float64) float64 {
	if c.On {
		return min(max(x, float64(c.Min)), float64(c.Max))
	}
	return x
}

// at reads an optional slice.
func at(s []float32, i int) float64 {
	if s == nil {
		return 0
	}
	return float64(s[i])
}

// want records what a plain formula gives for an element. No other may change.
func (r *trial) want(element *float32, value float64) { r.wants[element] = value }

// wantByte is want for one of the bytes of a buffer.
func (r *trial) wantByte(buffer []float32, i int, value byte) {
	element, shift := &buffer[i/4], i%4*8
	bits, written := r.wantedBits[element]
	if !written {
		bits = math.Float32bits(*element)
	}
	r.wantedBits[element] = bits&^(0xff<<shift) | uint32(value)<<shift
}

// near reports agreement to a tolerance, which is relative above 1. A tolerance
// of 0 asks for the correctly rounded value, with the right sign of zero.
func near(got float32, want, tolerance float64) bool {
	if math.IsNaN(want) {
		return got != got
	}
	if tolerance == 0 || math.IsInf(want, 0) {
		return math.Float32bits(got) == math.Float32bits(float32(want))
	}
	return math.Abs(float64(got)-want) <= tolerance*max(1, math.Abs(want))
}

// describe prints a kernel's arguments, without the contents of its slices.
func describe(v reflect.Value) string {
	switch v.Kind() {
	case reflect.Pointer:
		return describe(v.Elem())
	case reflect.Slice:
		return fmt.Sprintf("[%d]", v.Len())
	case reflect.Struct:
		var fields []string
		for i := range v.NumField() {
			fields = append(fields, v.Type().Field(i).Name+":"+describe(v.Field(i)))
		}
		return "{" + strings.Join(fields, " ") + "}"
	}
	return fmt.Sprint(v)
}

// sweep runs the calls that build makes on the twin and on the assembly, and
// holds each to the formula and the assembly to the twin.
func sweep(t *testing.T, calls int, tolerance float64, build func(r *trial, call int) kernel) {
	eachSet(t, func(t *testing.T) { sweepSet(t, calls, tolerance, build) })
}

// runTwin runs a kernel's twin on the layouts of the active set.
func runTwin(k kernel) {
	for _, family := range families {
		defer func(own instructionSet) { family.set = own }(family.set)
		family.set = portable
	}
	k.Run()
}

// sweepWhere is sweep for the sets that have some features.
func sweepWhere(t *testing.T, needs Features, calls int, tolerance float64, build func(r *trial, call int) kernel) {
	eachSet(t, func(t *testing.T) {
		if available == 0 || available.Has(needs) {
			sweepSet(t, calls, tolerance, build)
		}
	})
}

func sweepSet(t *testing.T, calls int, tolerance float64, build func(r *trial, call int) kernel) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	regions := make([][]float32, 12)
	for i := range regions {
		regions[i] = guarded(t, 1<<16)
	}
	var k kernel
	defer func() {
		if p := recover(); p != nil {
			t.Fatalf("%s: %v\n%s", describe(reflect.ValueOf(k)), p, debug.Stack())
		}
	}()
	for call := range calls {
		r := &trial{Rand: rand.New(rand.NewPCG(1, uint64(call))), regions: regions, wants: map[*float32]float64{}}
		r.wantedBits = map[*float32]uint32{}
		r.atEnd = r.IntN(4) > 0
		k = build(r, call)
		before := slices.Concat(r.buffers...)
		var twin []float32
		for _, run := range []func(kernel){runTwin, kernel.Run} {
			run(k)
			after, n := slices.Concat(r.buffers...), 0
			who := "the kernel"
			if twin == nil {
				twin, who = after, "the twin"
			}
			for b, buffer := range r.buffers {
				for i, got := range buffer {
					want, written := r.wants[&buffer[i]]
					ok := math.Float32bits(got) == math.Float32bits(before[n])
					if written {
						ok = near(got, want, tolerance) && near(got, float64(twin[n]), tolerance)
					} else if bits, written := r.wantedBits[&buffer[i]]; written {
						ok = math.Float32bits(got) == bits
						want = float64(math.Float32frombits(bits))
					}
					if !ok {
						t.Fatalf("%s %s: buffer %d[%d] went from %v to %v; an output: %v, formula %v, twin %v",
							who, describe(reflect.ValueOf(k)), b, i, before[n], got, written, want, twin[n])
					}
					buffer[i] = before[n]
					n++
				}
			}
		}
		if call%50 == 0 {
			if n := testing.AllocsPerRun(1, k.Run); n > 0 {
				t.Fatalf("%s allocates", describe(reflect.ValueOf(k)))
			}
		}
	}
}
