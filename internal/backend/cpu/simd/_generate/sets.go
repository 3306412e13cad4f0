package main

import (
	"slices"
	"strings"
)

// An instructionSet is a machine and the tile sizes that suit its registers.
type instructionSet struct {
	name, arch string // name is also the set's constant in package simd
	needs      string // its Features there
	newMachine func() machine

	lanes        int
	registers    int // for vectors
	tileRows     int // Gemm's tile is tileRows × panelVectors
	panelVectors int
	chains       int // independent multiply-adds that keep the units busy
	bundle       int // vectors that an element-wise kernel interleaves
	// multipliesMatrices says that the machine is a matrixMultiplier.
	multipliesMatrices bool
}

var (
	avx2Set = instructionSet{
		name: "avx2", arch: "amd64", needs: "AVX2", newMachine: newAVX2,
		lanes: 8, registers: 16, tileRows: 6, panelVectors: 2, chains: 8, bundle: 4,
	}
	avx512Set = instructionSet{
		name: "avx512", arch: "amd64", needs: "AVX2 | AVX512", newMachine: newAVX512,
		lanes: 16, registers: 32, tileRows: 6, panelVectors: 4, chains: 8, bundle: 4,
	}
	neonSet = instructionSet{
		name: "neon", arch: "arm64", needs: "NEON", newMachine: newNEON,
		lanes: 4, registers: 32, tileRows: 6, panelVectors: 4, chains: 8, bundle: 4,
	}
	avxVNNISet = avx2Set.extended("avxvnni", "AVXVNNI", newAVXVNNI)
	vnniSet    = avx512Set.extended("avx512vnni", "AVX512VNNI", newAVX512VNNI)
	bf16Set    = vnniSet.extended("avx512bf16", "AVX512BF16", newAVX512VNNI)
	// amxSet needs no more than AVX2, so that it can be emulated on most processors.
	amxSet      = avx2Set.extended("amx", "AMX", newAMX)
	neonDotSet  = neonSet.extended("neondot", "NEONDot", newNEONDot)
	i8mmSet     = neonDotSet.extended("neoni8mm", "NEONI8MM", newNEONDot).withMatrices()
	neonBF16Set = i8mmSet.extended("neonbf16", "NEONBF16", newNEONDot)
)

// instructionSets has each set after those that it is better than.
var instructionSets = []instructionSet{
	avx2Set, avxVNNISet, avx512Set, vnniSet, bf16Set, amxSet, neonSet, neonDotSet, i8mmSet, neonBF16Set,
}

// byteSets are those that differ in their products of bytes.
var byteSets = []instructionSet{avx2Set, avxVNNISet, avx512Set, vnniSet, neonSet, neonDotSet, i8mmSet}

// floatSets are those that differ in their arithmetic on float32.
var floatSets = []instructionSet{avx2Set, avx512Set, neonSet}

// extended returns a set with the same registers and one feature more.
func (s instructionSet) extended(name, feature string, newMachine func() machine) instructionSet {
	s.name = name
	s.needs += " | " + feature
	s.newMachine = newMachine
	return s
}

// withTile returns the set for a family that has a tile of its own.
func (s instructionSet) withTile(rows, vectors int) instructionSet {
	s.tileRows, s.panelVectors = rows, vectors
	return s
}

func (s instructionSet) withMatrices() instructionSet {
	s.multipliesMatrices = true
	return s
}

// stepsAtOnce is how many rows of B one instruction multiplies by.
func (s instructionSet) stepsAtOnce() int {
	if s.multipliesMatrices {
		return 2
	}
	return 1
}

func (s instructionSet) symbol(v variant) string { return v.name + strings.ToUpper(s.name) }

// A variant is one assembly function. The first variant of an argument type
// whose condition holds is run; if none does, the twin is.
type variant struct {
	args string // the argument struct
	name string
	when string // a Go condition on k
	body func(b *builder)
}

// A family is one assembly file for each of its sets. Package simd knows it as NAMEFamily.
type family struct {
	name     string
	sets     []instructionSet // the best last
	variants func(instructionSet) []variant
	// keyed says that each variant's condition is a constant, which the arguments' method key must give.
	keyed bool
}

// families are in the order of their files' names.
var families []family

// addFamily is called by each family's own file.
func addFamily(name string, sets []instructionSet, variants func(instructionSet) []variant) {
	families = append(families, family{name, sets, variants, false})
}

// addKeyedFamily is addFamily for one with too many variants to try in turn.
func addKeyedFamily(name string, sets []instructionSet, variants func(instructionSet) []variant) {
	families = append(families, family{name, sets, variants, true})
}

func setsOf(arch string, sets []instructionSet) []instructionSet {
	return slices.DeleteFunc(slices.Clone(sets), func(s instructionSet) bool { return s.arch != arch })
}
