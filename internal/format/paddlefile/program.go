// Package paddlefile reads PaddlePaddle's files: programs in the legacy protocol
// buffer and in PIR's JSON, and the records of their weights. It knows nothing of
// what operators mean.
package paddlefile

import (
	"bytes"
	"fmt"
	"io"

	"github.com/skiff/skiff/internal/base/generic"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

const (
	// MaxDepth bounds the nesting of blocks.
	MaxDepth = 100
	// expansion is how many bytes of memory a byte of a program may decode to.
	expansion = 64
)

// Program is a network without its weights.
type Program struct {
	// Format is the format and its version, as in "Paddle PIR, version 1".
	Format string
	PIR    bool
	Main   *Block
	// Parameters are in the order of their records.
	Parameters []*Var
}

// Block is a list of operators, and the variables that are its own.
type Block struct {
	Vars map[string]*Var
	Ops  []*Op
	// Args are the variables that a PIR loop gives its body.
	Args []string
}

// Kind is what a variable holds.
type Kind uint8

// The kinds of variable. Only PIR has vectors, which are lists of a fixed length.
const (
	Other Kind = iota
	Tensor
	Array
	Vector
)

// Var declares a variable. A PIR value is a variable named by its number.
type Var struct {
	Name string
	// Label is a parameter's name among the weights.
	Label string
	Kind  Kind
	DType tensor.DType
	Dims  []int // negative where open
	// Levels is the depth of the LoD.
	Levels int
	Items  []*Var // of a vector
}

// Op is a call of an operator. A legacy one has slots, and a PIR one operands and
// results, of which "" is one that is left out.
type Op struct {
	Type              string
	Inputs, Outputs   map[string][]string
	Operands, Results []string
	// Attrs holds bool, int, float64 and string, lists of the last three, and Refs.
	Attrs  map[string]any
	Blocks []*Block
}

// Refs is an attribute whose value the named variables hold.
type Refs []string

// DTypes are Paddle's numbers for element types.
var DTypes = map[int]tensor.DType{
	0: tensor.Bool, 1: tensor.Int16, 2: tensor.Int32, 3: tensor.Int64, 4: tensor.Float16, 5: tensor.Float32,
	6: tensor.Float64, 20: tensor.Uint8, 21: tensor.Int8, 22: tensor.BFloat16,
	23: tensor.Complex64, 24: tensor.Complex128,
}

// IsProgram reports whether a file that starts with head is a program.
func IsProgram(head []byte) bool { return isLegacy(head) || isPIR(head) }

// ReadProgram reads a program in either format.
func ReadProgram(file io.ReaderAt, size int64, budget memory.Budget) (_ *Program, err error) {
	defer graph.Catch(&err)
	if size > int64(budget)/expansion {
		limit := memory.Format(int(budget))
		return nil, fmt.Errorf("a program of %d bytes needs more than the memory limit of %s", size, limit)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, size), data); err != nil {
		return nil, err
	}
	if isLegacy(data) {
		return readLegacy(data), nil
	}
	return readPIR(bytes.TrimPrefix(data, byteOrderMark)), nil
}

func checkDepth(depth int) {
	if depth > MaxDepth {
		graph.Failf("blocks nest over %d deep", MaxDepth)
	}
}

// listOf gives numbers or texts the type of a list. One float makes all floats.
func listOf(items []any) any {
	whole, floats, texts := []int{}, []float64{}, []string{}
	for _, item := range items {
		switch x := item.(type) {
		case bool:
			bit := generic.Pick(x, 1, 0)
			whole = append(whole, bit)
			floats = append(floats, float64(bit))
		case int:
			whole = append(whole, x)
			floats = append(floats, float64(x))
		case float64:
			floats = append(floats, x)
		case string:
			texts = append(texts, x)
		}
	}
	switch len(items) {
	case len(whole):
		return whole
	case len(floats):
		return floats
	case len(texts):
		return texts
	}
	return nil
}
