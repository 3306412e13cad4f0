package cpu

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// program is a chain as instructions on blocks. The operands are the inputs, the
// output, and then temporaries.
type program struct {
	instructions     []instruction
	inputs, operands int
	widest           int // the bytes of its largest element
}

type instruction struct {
	op   graph.Op
	dst  int
	args []int
	// from is the type of the first argument, and to that of the result.
	from, to tensor.DType
}

func compileChain(op ops.Chain, in []*graph.Value) program {
	inputs := len(in)
	p := program{inputs: inputs, operands: inputs + 1}
	var free []int
	temporary := func() (operand int) {
		if len(free) == 0 {
			p.operands++
			return p.operands - 1
		}
		operand = free[len(free)-1]
		free = free[:len(free)-1]
		return operand
	}
	operandOf := ops.Sequence(inputs)
	typeOf := generic.Map(in, func(v *graph.Value) tensor.DType { return v.DType })
	for i, link := range op.Links {
		next := instruction{
			op: link.Op, dst: inputs, args: ops.Permute(operandOf, link.Args),
			from: typeOf[link.Args[0]], to: link.DType,
		}
		if i < len(op.Links)-1 {
			next.dst = temporary()
		}
		p.instructions = append(p.instructions, next)
		p.widest = max(p.widest, simd.Size(next.from), simd.Size(next.to))
		operandOf = append(operandOf, next.dst)
		typeOf = append(typeOf, next.to)
		for _, arg := range link.Args {
			reads := func(later ops.Link) bool { return slices.Contains(later.Args, arg) }
			needed := slices.ContainsFunc(op.Links[i+1:], reads)
			if arg >= inputs && !needed && !slices.Contains(free, operandOf[arg]) {
				free = append(free, operandOf[arg])
			}
		}
	}
	return p
}

func (p *program) compute(views []simd.Block, rows, cols int) {
	for i := range p.instructions {
		next := &p.instructions[i]
		k := simd.Blocks{Type: next.from, Rows: rows, Cols: cols, A: views[next.args[0]], Y: views[next.dst]}
		if len(next.args) > 1 {
			k.B = views[next.args[1]]
		}
		if len(next.args) > 2 {
			k.C = views[next.args[2]]
		}
		next.run(&k)
	}
}

func (i *instruction) run(k *simd.Blocks) {
	switch op := i.op.(type) {
	case ops.Unary:
		block.Map(op, k)
	case ops.Binary:
		block.Zip(op, k)
	case ops.FloorDiv:
		block.FloorDiv(k)
	case ops.Compare:
		compare := simd.Compare{Blocks: *k, Fn: op}
		compare.Run()
	case ops.Where:
		choose := simd.Select{Blocks: *k}
		choose.Type = i.to
		choose.C, choose.A, choose.B = k.A, k.B, k.C
		choose.Run()
	case ops.Cast:
		if ops.IsHalf(i.from) || ops.IsHalf(i.to) {
			convert(k, i.to, 1, 0)
			return
		}
		cast := simd.Cast{Blocks: *k, To: i.to}
		cast.Run()
	default: // a Quantize or a Dequantize
		zero := float32(k.C.Data[0])
		if i.from == tensor.Int8 || i.to == tensor.Int8 {
			zero = float32(int8(k.C.Data[0]))
		}
		convert(k, i.to, memory.Cast[float32](k.B.Data)[0], zero)
	}
}

// convert goes between float32 and fewer bits. Its input is no Scalar, since a chain
// converts only values of its own shape.
func convert(k *simd.Blocks, to tensor.DType, scale, zero float32) {
	floats, codes, format := k.A, k.Y, to
	if to == tensor.Float32 {
		floats, codes, format = k.Y, k.A, k.Type
	}
	c := simd.Conversion{
		Format: block.Formats[format], Rows: k.Rows, Cols: k.Cols, Scale: scale, Zero: zero,
		Floats: memory.Cast[float32](floats.Data), FloatStride: floats.Stride,
		Codes: codes.Data, CodeStride: codes.Stride * simd.Size(format),
	}
	if floats.Stride == k.Cols && codes.Stride == k.Cols {
		c.Rows, c.Cols = 1, k.Rows*k.Cols
	}
	if to == tensor.Float32 {
		widen := simd.Widen{Conversion: c}
		widen.Run()
		return
	}
	narrow := simd.Narrow{Conversion: c}
	narrow.Run()
}
