package tensor

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// A tensor of more than printAll elements shows only printEdge at each end
	// of each axis, as in NumPy.
	printAll  = 1000
	printEdge = 3
	// Ends alone are still too many at a high rank.
	printMost  = 2000
	printWidth = 75
)

// String returns the type and shape, then the elements much as NumPy prints
// them, with the middle of a large tensor left out. For a tensor that is on a
// device or was released, it says so in place of the elements. Types that have
// no Go type print as bytes in hexadecimal.
func (t *Tensor) String() string {
	switch {
	case t == nil:
		return "<nil>"
	case t.Released():
		return fmt.Sprintf("%v on %v, released", t.meta, t.place)
	case !t.place.IsHost():
		return fmt.Sprintf("%v on %v", t.meta, t.place)
	}
	head, shape := t.meta.String(), t.meta.Shape
	if shape.Size() == 0 {
		return head + " []"
	}
	if bits := t.meta.DType.Bits(); bits > 0 && bits < 8 {
		head += " packed"
		shape = ShapeOf(len(t.bytes))
	}
	p := printer{shape: shape, strides: shape.Strides(), elide: shape.Size() > printAll, format: t.formatter()}
	// The first pass finds the width that lines the columns up.
	p.block(0, 0)
	p.out.Reset()
	p.printed, p.column = 0, 0
	p.block(0, 0)
	if strings.Contains(p.out.String(), "\n") {
		return head + "\n" + p.out.String()
	}
	return head + " " + p.out.String()
}

type printer struct {
	shape, strides Shape
	elide          bool
	format         func(offset int) (text string, aligned bool)

	out                    strings.Builder
	width, column, printed int
}

// block prints the part of the tensor that starts at offset and has the axes
// from axis on.
func (p *printer) block(axis, offset int) {
	if axis == p.shape.Rank() {
		p.write(p.cell(offset))
		return
	}
	p.write("[")
	dim := p.shape.At(axis)
	inner := p.shape.Rank() - axis - 1
	for i := 0; i < dim; i++ {
		text := ""
		at := offset + i*p.strides.At(axis)
		switch {
		case p.printed >= printMost:
			text = "..."
			i = dim
		case p.elide && i == printEdge && dim > 2*printEdge:
			text = "..."
			i = dim - printEdge - 1
		case inner == 0:
			text = p.cell(at)
		}
		switch {
		case at == offset:
		case inner == 0 && p.column+1+utf8.RuneCountInString(text) <= printWidth-p.shape.Rank():
			p.write(" ")
		default:
			p.out.WriteString(strings.Repeat("\n", max(inner, 1)))
			p.column = 0
			p.write(strings.Repeat(" ", axis+1))
		}
		p.write(text)
		if text == "" {
			p.block(axis+1, at)
		}
	}
	p.write("]")
}

func (p *printer) cell(offset int) string {
	p.printed++
	text, aligned := p.format(offset)
	if aligned {
		p.width = max(p.width, len(text))
		return strings.Repeat(" ", p.width-len(text)) + text
	}
	return text
}

func (p *printer) write(text string) {
	p.out.WriteString(text)
	p.column += utf8.RuneCountInString(text)
}

func (t *Tensor) formatter() func(offset int) (text string, aligned bool) {
	switch t.meta.DType {
	case Float32:
		return cells(t, func(x float32) string { return formatFloat(float64(x), 32) })
	case Float64:
		return cells(t, func(x float64) string { return formatFloat(x, 64) })
	case Float16:
		return cells(t, func(x F16) string { return formatHalf(x, F16Of) })
	case BFloat16:
		return cells(t, func(x BF16) string { return formatHalf(x, BF16Of) })
	case Int8:
		return cells(t, formatPlain[int8])
	case Int16:
		return cells(t, formatPlain[int16])
	case Int32:
		return cells(t, formatPlain[int32])
	case Int64:
		return cells(t, formatPlain[int64])
	case Uint8:
		return cells(t, formatPlain[uint8])
	case Uint16:
		return cells(t, formatPlain[uint16])
	case Uint32:
		return cells(t, formatPlain[uint32])
	case Uint64:
		return cells(t, formatPlain[uint64])
	case Bool:
		return cells(t, formatPlain[bool])
	case Complex64:
		return cells(t, formatPlain[complex64])
	case Complex128:
		return cells(t, formatPlain[complex128])
	case String:
		return func(offset int) (string, bool) { return strconv.Quote(t.strings[offset]), false }
	}
	return func(offset int) (string, bool) { return fmt.Sprintf("0x%02x", t.bytes[offset]), true }
}

func cells[T Element](t *Tensor, format func(T) string) func(int) (string, bool) {
	data := Data[T](t)
	return func(offset int) (string, bool) { return format(data[offset]), true }
}

func formatPlain[T Element](x T) string { return fmt.Sprint(x) }

// formatFloat gives the fewest digits that read back as x, but at most 8.
func formatFloat(x float64, bits int) string {
	shortest, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', -1, bits), 64)
	return strconv.FormatFloat(shortest, 'g', 8, 64)
}

func formatHalf[H interface {
	comparable
	Float32() float32
}](h H, round func(float32) H) string {
	x := float64(h.Float32())
	// Whole numbers stay whole: 65504 would otherwise print as 65500.
	if x == math.Trunc(x) && math.Abs(x) <= 1e5 {
		return formatFloat(x, 32)
	}
	for digits := 1; digits < 6; digits++ {
		short, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)
		if round(float32(short)) == h {
			return formatFloat(short, 64)
		}
	}
	return formatFloat(x, 32)
}
