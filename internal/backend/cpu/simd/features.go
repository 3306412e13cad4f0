package simd

import (
	"os"
	"strings"
)

// Features is a set of a processor's extensions. Having one implies no other.
type Features uint32

// The features that kernels may need.
const (
	AVX2 Features = 1 << iota // with FMA and F16C
	AVXVNNI
	AVX512 // F, DQ, BW and VL, with BMI2
	AVX512VNNI
	AVX512BF16
	AMX // tiles of int8 and of bfloat16, which the system has let the process use
	NEON
	NEONDot
	NEONI8MM
	NEONBF16
)

// Has reports whether f includes all of some features.
func (f Features) Has(needs Features) bool { return f&needs == needs }

// An instructionSet is one machine of the generator. The dispatch files list them.
type instructionSet int

// portable stands for the twins.
const portable instructionSet = 0

// A namedSet is what SKIFF_ISA and reports know an instruction set as.
type namedSet struct {
	name  string
	needs Features
}

var available = detect(allowedBy(os.Getenv("SKIFF_ISA")))

const allFeatures = ^Features(0)

// allowedBy returns the features of the named set, if the processor has them. The best set limits nothing.
func allowedBy(name string) Features {
	for _, set := range instructionSets[:len(instructionSets)-1] {
		if strings.EqualFold(set.name, name) && detect(set.needs) == set.needs {
			return set.needs
		}
	}
	return allFeatures
}

// Available returns the features that kernels may use.
func Available() Features { return available }

// Name names the best instruction set in use.
func Name() (name string) {
	for _, set := range instructionSets {
		if available.Has(set.needs) {
			name = set.name
		}
	}
	return name
}

// A Tile is the block of results that a product keeps in registers.
type Tile struct {
	Rows, Columns int
	// Lanes is how many of its columns one vector holds.
	Lanes int
	// Steps is how many rows of B one instruction takes: 1, or 2 where it multiplies small
	// matrices. K is then even, and B's rows are packed, and interleaved by [Tile.Interleave].
	Steps int
	// OnAMX says that the block is held in AMX's tile registers.
	OnAMX bool
}

// widestTile is the most columns in any tile.
const widestTile = 64

// wholeVectors rounds a number of columns up to a multiple of the lanes.
func (t Tile) wholeVectors(columns int) int { return (columns + t.Lanes - 1) &^ (t.Lanes - 1) }

// Interleave puts some rows of a panel in the order that the tile reads them in.
func (t Tile) Interleave(rows []Quad) {
	if t.Steps == 1 {
		return
	}
	var plain [2 * widestTile]Quad
	for ; len(rows) > 0; rows = rows[2*t.Columns:] {
		copy(plain[:2*t.Columns], rows)
		for i, quad := range plain[:2*t.Columns] {
			rows[t.position(i/t.Columns, i%t.Columns, t.Columns)] = quad
		}
	}
}

// position returns where an element of B is.
func (t Tile) position(row, column, stride int) int {
	within := row & (t.Steps - 1)
	return (row-within)*stride + column*t.Steps + within
}

// An implementation is the assembly that one instruction set has for a family.
type implementation struct {
	set   instructionSet
	needs Features
	tile  Tile
}

// twins can read any implementation's layouts. By themselves, they take AVX2's.
var twins = implementation{set: portable, tile: Tile{Rows: 6, Columns: 16, Lanes: 8, Steps: 1}}

// A family is kernels that are generated together. Each chooses its implementation by itself.
type family struct {
	implementation
	choices []implementation // the best last
}

func newFamily(choices ...implementation) family {
	f := family{choices: choices}
	f.choose(available)
	return f
}

func (f *family) choose(features Features) {
	f.implementation = twins
	for _, choice := range f.choices {
		if features.Has(choice.needs) {
			f.implementation = choice
		}
	}
}

// Lanes is the number of float32 values in a vector.
func Lanes() int { return gemmFamily.tile.Lanes }
