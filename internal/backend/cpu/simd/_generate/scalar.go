package main

import (
	"fmt"
	"strings"
)

// A builder is the language that kernels are written in. This file has its
// integers, addresses and control flow.
type builder struct {
	instructionSet
	m      machine
	args   string
	within string // the offset of args, and a plus sign, if it is a field
	labels *int
}

// embedded returns the builder for a struct that the arguments begin with.
func (b *builder) embedded(args string) *builder {
	inner := *b
	inner.args = args
	return &inner
}

// nested returns the builder for a field of the arguments that is a struct of some type.
func (b *builder) nested(field, args string) *builder {
	inner := b.embedded(args)
	inner.within = b.offset(field) + "+"
	return inner
}

// Arg is an integer or bool field, or the pointer of a slice. A nested field is
// named with its struct's type, as in "A Operand.Stride".
func (b *builder) Arg(name string) Int { return b.m.field(b.offset(name)) }

// Arg32 loads the bits of a 32-bit field into a new register.
func (b *builder) Arg32(name string) Int {
	x := b.m.newInt()
	b.m.integer(intSet32, x, b.Arg(name))
	return x
}

// Len is the length of a slice field.
func (b *builder) Len(name string) Int { return b.m.field(b.offset(name) + "+8") }

func (b *builder) offset(name string) string {
	return b.within + b.args + "_" + strings.NewReplacer(" ", "+", ".", "_").Replace(name)
}

// Var copies x into a new register.
func (b *builder) Var(x Int) Int { return b.Set(b.m.newInt(), x) }

// Slot copies x onto the stack, to spare a register.
func (b *builder) Slot(x Int) Int { return b.Set(b.m.newSlot(), x) }

// These change dst in place, and return it.

func (b *builder) Set(dst, x Int) Int     { b.m.integer(intSet, dst, x); return dst }
func (b *builder) Inc(dst, x Int) Int     { b.m.integer(intAdd, dst, x); return dst }
func (b *builder) Dec(dst, x Int) Int     { b.m.integer(intSub, dst, x); return dst }
func (b *builder) Times(dst, x Int) Int   { b.m.integer(intMul, dst, x); return dst }
func (b *builder) Divide(dst, x Int) Int  { b.m.integer(intDiv, dst, x); return dst }
func (b *builder) Keep(dst, bits Int) Int { b.m.integer(intAnd, dst, bits); return dst }

// At addresses element index of the array at base.
func At(base, index Int) Addr {
	if n, ok := index.(int); ok {
		return Addr{base: base, offset: n}
	}
	return Addr{base: base, index: index, scale: 1}
}

// Plus moves an address on by n elements.
func (a Addr) Plus(n int) Addr { a.offset += n; return a }

// Pointer puts an address into a new register.
func (b *builder) Pointer(a Addr) Int {
	p := b.m.newInt()
	b.m.address(p, a)
	return p
}

// Advance moves the pointer in register p on by n elements.
func (b *builder) Advance(p, n Int) { b.m.address(p, At(p, n)) }

// A walk visits addresses a stride apart, moving its pointer at every second.
type walk struct {
	b               *builder
	pointer, stride Int
	pending         int // strides that pointer is behind the next address
}

// Walk starts at pointer, which it changes. Both arguments are registers.
func (b *builder) Walk(pointer, stride Int) *walk {
	return &walk{b: b, pointer: pointer, stride: stride}
}

// Next returns an address that holds until the next call.
func (w *walk) Next() Addr {
	if w.pending == 2 {
		w.Settle()
	}
	w.pending++
	if w.pending == 1 {
		return At(w.pointer, 0)
	}
	return At(w.pointer, w.stride)
}

// Settle brings the pointer to the address that Next would return.
func (w *walk) Settle() {
	if w.pending > 0 {
		w.b.m.address(w.pointer, Addr{base: w.pointer, index: w.stride, scale: w.pending})
	}
	w.pending = 0
}

func Less(a, b Int) Cond           { return Cond{less, a, b} }
func Greater(a, b Int) Cond        { return Cond{greater, a, b} }
func Equal(a, b Int) Cond          { return Cond{equal, a, b} }
func HasBits(a Int, bits int) Cond { return Cond{anyBits, a, bits} }
func True(flag Int) Cond           { return HasBits(flag, 1) }
func NotNil(pointer Int) Cond      { return Not(Equal(pointer, 0)) }
func Not(c Cond) Cond              { c.relation ^= 1; return c }

func (b *builder) newLabel(kind string) string {
	*b.labels++
	return fmt.Sprint(kind, *b.labels)
}

func (b *builder) If(c Cond, then func()) {
	end := b.newLabel("skip")
	b.m.jumpIf(Not(c), end)
	then()
	b.m.label(end)
}

func (b *builder) IfElse(c Cond, then, otherwise func()) {
	end := b.newLabel("end")
	b.If(c, func() {
		then()
		b.m.jump(end)
	})
	otherwise()
	b.m.label(end)
}

func (b *builder) DoWhile(c Cond, body func()) {
	top := b.newLabel("loop")
	b.m.label(top)
	body()
	b.m.jumpIf(c, top)
}

func (b *builder) While(c Cond, body func()) { b.If(c, func() { b.DoWhile(c, body) }) }

// CountDown runs body until counter, which it changes, is zero.
func (b *builder) CountDown(counter Int, body func()) {
	b.While(Greater(counter, 0), func() {
		body()
		b.Dec(counter, 1)
	})
}

// Repeat runs body count times.
func (b *builder) Repeat(count Int, body func()) { b.CountDown(b.Var(count), body) }

// A matrix is a pointer to the current row of a slice field.
type matrix struct{ row, stride Int }

func (b *builder) Matrix(data, stride string) matrix {
	return matrix{b.Var(b.Arg(data)), b.Arg(stride)}
}

func (m matrix) At(column Int) Addr { return At(m.row, column) }

// EachRow runs body count times, and steps the matrices to their next rows.
func (b *builder) EachRow(count Int, matrices []matrix, body func()) {
	b.Repeat(count, func() {
		body()
		for _, m := range matrices {
			b.Advance(m.row, m.stride)
		}
	})
}
