// Package simd holds the vector kernels of the CPU back end.
//
// A kernel is a struct of arguments with a Run method. Run checks that its
// slices reach their last element, and panics if not. It then calls assembly
// for the active instruction set, or the kernel's portable twin where there
// is none. Every kernel keeps these rules:
//
//   - Strides count elements, and are not negative.
//   - It neither allocates nor changes its arguments, and touches no memory
//     but the elements that they describe.
//   - A result does not depend on its place in a tile or a tail, nor on how
//     the caller cuts the work. It may differ between instruction sets.
//
// In assembly, Gemm, Gemv, Dots, Depthwise, Softmax, the Winograd transforms
// and Window's FoldDot treat denormals as zero. Go cannot preempt assembly, so
// callers should keep a call under about 100 µs.
package simd

import (
	"os"
	"strings"
)

//go:generate go run -C _generate . ..

// An instructionSet is one back end of the generator.
type instructionSet int

const (
	portable instructionSet = iota
	avx2
	avx512
	avx512vnni
	neon
	neondot
)

// A geometry is what callers must know of an instruction set to lay out data.
type geometry struct {
	name                        string
	lanes, panelWidth, tileRows int
	signed                      bool // the bytes that ByteGemm takes on the left are
}

// The twins can read any set's layouts. By themselves, they take AVX2's.
var portableGeometry = geometry{"go", 8, 16, 6, false}

// widestPanel is the greatest PanelWidth of any set.
const widestPanel = 64

var active = choose(os.Getenv("SKIFF_ISA"), runnable())

// runnable lists the sets that this machine can run, from the twins up to the best.
func runnable() []instructionSet { return append([]instructionSet{portable}, supported()...) }

// choose returns the set of some name, or the best if there is none.
func choose(name string, sets []instructionSet) instructionSet {
	for _, set := range sets {
		if strings.EqualFold(geometries[set].name, name) {
			return set
		}
	}
	return sets[len(sets)-1]
}

// Name names the instruction set in use.
func Name() string { return geometries[active].name }

// Lanes is the number of float32 values in a vector.
func Lanes() int { return geometries[active].lanes }

// PanelWidth is the most columns that one Gemm computes.
func PanelWidth() int { return geometries[active].panelWidth }

// TileRows is the number of rows in Gemm's full tile.
func TileRows() int { return geometries[active].tileRows }

// A Clamp, when On, limits results to [Min, Max]. NaN passes through it.
type Clamp struct {
	On       bool
	Min, Max float32
}

func (c Clamp) apply(x float32) float32 {
	if c.On {
		return clip(x, c.Min, c.Max)
	}
	return x
}

func clip(x, low, high float32) float32 {
	if x < low {
		x = low
	}
	if x > high {
		x = high
	}
	return x
}

// reach panics unless s holds n > 0 elements from start on.
func reach(s []float32, start, n int) { _ = s[start:][n-1] }

// reachOptional is reach for a slice that may be nil.
func reachOptional(s []float32, start, n int) {
	if s != nil {
		reach(s, start, n)
	}
}

func roundUpToLanes(n int) int { return (n + Lanes() - 1) &^ (Lanes() - 1) }
