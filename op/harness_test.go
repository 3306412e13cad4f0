package op_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/op"
	"github.com/skiff/skiff/tensor"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func floats(values ...float32) *tensor.Tensor { return tensor.Of(values, len(values)) }

func ramp(dims ...int) *tensor.Tensor {
	t := tensor.Zeros(tensor.Float32, dims...)
	for i := range tensor.Data[float32](t) {
		tensor.Data[float32](t)[i] = float32(i)
	}
	return t
}

type variables = map[string]*tensor.Tensor

func scopeOf(all variables) *op.Scope {
	scope := op.NewScope()
	for name, t := range all {
		scope.Set(name, t)
	}
	return scope
}

// slots reads "X=a,b Y=c".
func slots(text string) op.Slots {
	all := op.Slots{}
	for field := range strings.FieldsSeq(text) {
		slot, names, _ := strings.Cut(field, "=")
		all[slot] = strings.Split(names, ",")
	}
	return all
}

// run creates and runs a call that reads as in "concat X=a,b -> Out=c".
func run(ctx context.Context, scope *op.Scope, place device.Place, call string, attrs op.Attrs) error {
	name, rest, _ := strings.Cut(call, " ")
	inputs, outputs, _ := strings.Cut(rest, "->")
	o, err := op.Create(name, slots(inputs), slots(outputs), attrs)
	if err != nil {
		return err
	}
	return o.Run(ctx, scope, place)
}

func get(t testing.TB, scope *op.Scope, name string) *tensor.Tensor {
	t.Helper()
	found, ok := scope.Get(name)
	if !ok {
		t.Fatalf("the scope has no %q", name)
	}
	return found
}

func on(t testing.TB, place device.Place, x *tensor.Tensor) *tensor.Tensor {
	t.Helper()
	moved, err := x.To(place)
	check(t, err)
	return moved
}

func holds(t testing.TB, x *tensor.Tensor, want ...float32) {
	t.Helper()
	if got := tensor.Data[float32](on(t, device.CPU, x)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Kinds and operators are registered for good, so each use takes a new name.
var serials atomic.Int64

func unique(prefix string) string { return fmt.Sprint(prefix, serials.Add(1)) }

// board is a device that works at once, and counts its live buffers.
type board struct{ live atomic.Int64 }

type boardBuffer struct {
	board *board
	bytes []byte
}

func newBoard(t testing.TB) (*board, device.Place) {
	b, kind := &board{}, device.Kind(unique("board"))
	check(t, device.Register(kind, b))
	return b, device.Place{Kind: kind}
}

func bytesOf(b device.Buffer) []byte { return b.(*boardBuffer).bytes }

func (b *boardBuffer) Release() { b.board.live.Add(-1) }

func (b *board) Count() (int, error)             { return 1, nil }
func (b *board) Open(int) (device.Driver, error) { return b, nil }
func (b *board) Wait(context.Context) error      { return nil }

func (b *board) Allocate(size int) (device.Buffer, error) {
	b.live.Add(1)
	return &boardBuffer{b, make([]byte, size)}, nil
}

func (b *board) Upload(dst device.Buffer, src []byte) error {
	copy(bytesOf(dst), src)
	return nil
}

func (b *board) Download(_ context.Context, dst []byte, src device.Buffer) error {
	copy(dst, bytesOf(src))
	return nil
}
