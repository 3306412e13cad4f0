package external_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/parity"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/internal/tools/verify"
	"github.com/skiff/skiff/op"
	"github.com/skiff/skiff/tensor"
)

// vendor is a device whose memory is byte slices. Its kernels have package op compute on the
// CPU, so a node that is spelled wrongly gives other numbers than the reference does.
type vendor struct {
	place         device.Place
	live, uploads atomic.Int64
	// answer, if set, is what every kernel returns.
	answer error
}

type buffer struct {
	*vendor
	bytes []byte
}

func (b *buffer) Release() { b.live.Add(-1) }

func (*vendor) Count() (int, error)               { return 1, nil }
func (v *vendor) Open(int) (device.Driver, error) { return v, nil }
func (*vendor) Wait(context.Context) error        { return nil }

func (v *vendor) Allocate(size int) (device.Buffer, error) {
	v.live.Add(1)
	return &buffer{v, make([]byte, size)}, nil
}

func (v *vendor) Upload(dst device.Buffer, src []byte) error {
	v.uploads.Add(1)
	copy(dst.(*buffer).bytes, src)
	return nil
}

func (*vendor) Download(_ context.Context, dst []byte, src device.Buffer) error {
	copy(dst, src.(*buffer).bytes)
	return nil
}

func (v *vendor) compute(ctx context.Context, operator string, call *op.Call) error {
	if v.answer != nil {
		return v.answer
	}
	scope := op.NewScope()
	variables := func(side map[string][]*tensor.Tensor) op.Slots {
		slots := op.Slots{}
		for slot, tensors := range side {
			for i, t := range tensors {
				slots[slot] = append(slots[slot], fmt.Sprint(slot, i))
				scope.Set(fmt.Sprint(slot, i), t)
			}
		}
		return slots
	}
	o, err := op.Create(operator, variables(call.In), variables(call.Out), call.Attrs)
	if err == nil {
		err = o.Run(ctx, scope, device.CPU)
	}
	if err != nil {
		return err
	}
	for slot, tensors := range call.Out {
		result, _ := scope.Get(slot + "0")
		if result.Shape() != tensors[0].Shape() {
			return fmt.Errorf("%s gives %v, but was handed %v", operator, result.Meta(), tensors[0].Meta())
		}
		copy(tensors[0].Buffer().(*buffer).bytes, result.Bytes())
	}
	return nil
}

var vendors atomic.Int64

func newVendor(t *testing.T, operators ...string) *vendor {
	v := &vendor{place: device.Place{Kind: device.Kind(fmt.Sprint("vendor", vendors.Add(1)))}}
	check(t, device.Register(v.place.Kind, v))
	for _, name := range operators {
		run := func(ctx context.Context, call *op.Call) error { return v.compute(ctx, name, call) }
		check(t, op.AddKernel(name, op.Kernel{Kind: v.place.Kind, Run: run}))
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func repetitions(c *parity.Case) {
	c.Output(c.Op(ops.Tile{}, c.Input(2, 3), ops.Ints(2, 3)))
	c.Output(c.Op(ops.Expand{}, c.Input(2, 1), ops.Ints(2, 5)))
}

func TestSpellingsComputeTheirNodes(t *testing.T) {
	all := generic.Map(op.List(), func(s op.Signature) string { return s.Name })
	// Without the first spellings, the later ones are reached.
	first := []string{"matmul_v2", "relu", "silu", "tile", "expand_v2", "depthwise_conv2d"}
	rest := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(first, name) })
	var ran []string
	for _, v := range []*vendor{newVendor(t, all...), newVendor(t, rest...)} {
		for _, family := range strings.Fields("MatMul Conv Depthwise Pool Chain Softmax Norm Reduce Attention Copy") {
			ran = append(ran, parity.Sweep(t, v.place, 15, parity.Kernels[family])...)
		}
		ran = append(ran, parity.Sweep(t, v.place, 40, parity.Tangle)...)
		ran = append(ran, parity.Sweep(t, v.place, 2, repetitions)...)
	}
	operators := strings.FieldsFunc(strings.Join(ran, " "), func(r rune) bool { return r == ' ' || r == '+' })
	for _, want := range strings.Fields(`matmul matmul_v2 conv2d depthwise_conv2d pool2d softmax layer_norm reduce_sum
		relu clip gelu silu swish scale elementwise_add where less_than concat transpose2 reshape2 tile expand`) {
		if !slices.Contains(operators, want) {
			t.Errorf("no case ran %s", want)
		}
	}
}

var (
	xor      = filepath.Join("..", "..", "..", "testdata", "xor.onnx")
	pairs    = map[string]*tensor.Tensor{"x": tensor.Of([]float32{0, 0, 0, 1, 1, 0, 1, 1}, 4, 2)}
	eitherOf = tensor.Of([]float32{0, 1, 1, 0}, 4, 1)
)

func TestAModelRunsPartlyOnThePlace(t *testing.T) {
	for _, c := range []struct {
		operators []string
		steps     string
		uploads   int64 // in each run
	}{
		{nil, "CPU CPU", 0},
		{[]string{"matmul_v2"}, "matmul_v2 CPU matmul_v2", 2},
		{[]string{"relu", "matmul"}, "matmul CPU relu+matmul", 2},
		{[]string{"relu", "matmul_v2", "elementwise_add"}, "matmul_v2+elementwise_add+relu+matmul_v2", 1},
	} {
		v := newVendor(t, c.operators...)
		model, err := skiff.Load(xor, skiff.WithDevice(v.place))
		check(t, err)
		_, steps, err := engine.Of(model).Compiled()
		check(t, err)
		where := func(s exec.Step) string { return generic.Pick(s.Fallback, "CPU", strings.Fields(s.Kernel)[0]) }
		if got := strings.Join(generic.Map(steps, where), " "); got != c.steps {
			t.Errorf("the steps are %q, want %q", got, c.steps)
		}
		v.uploads.Store(0)
		out, err := model.Run(t.Context(), pairs)
		check(t, err)
		testenv.Near(t, c.steps, out["y"], eitherOf, 0)
		check(t, model.Close())
		if v.uploads.Load() != c.uploads || v.live.Load() != 0 {
			t.Errorf("%s: a run made %d uploads, and %d buffers are left", c.steps, v.uploads.Load(), v.live.Load())
		}
	}
}

func TestAKernelMayDeclineOrFail(t *testing.T) {
	v := newVendor(t, "matmul_v2", "relu")
	model, err := skiff.Load(xor, skiff.WithDevice(v.place))
	check(t, err)
	v.answer = errors.ErrUnsupported
	out, err := model.Run(t.Context(), pairs)
	check(t, err)
	testenv.Near(t, "on the CPU", out["y"], eitherOf, 0)

	v.answer = errors.New("on fire")
	if _, err := model.Run(t.Context(), pairs); !errors.Is(err, v.answer) || errors.Is(err, skiff.ErrBadInput) {
		t.Errorf("a kernel's failure gives %v", err)
	}
	check(t, model.Close())
	if v.live.Load() != 0 {
		t.Errorf("%d buffers are left", v.live.Load())
	}
}

func TestExpressionsRunOnThePlace(t *testing.T) {
	for _, mode := range []expr.Mode{expr.Eager, expr.LazyContent, expr.LazyFull} {
		v := newVendor(t, "elementwise_mul", "tile")
		ex, err := expr.NewExecutor(mode, skiff.WithDevice(v.place))
		check(t, err)
		x := ex.Input(tensor.Float32, 2)
		check(t, x.Set(tensor.Of([]float32{1, 2}, 2)))
		y, err := expr.Eval(t.Context(), expr.Tile(expr.Mul(expr.Add(x, 1), x), expr.Ints(2)))
		check(t, err)
		host, err := y[0].To(device.CPU)
		check(t, err)
		testenv.Near(t, mode.String(), host, tensor.Of([]float32{2, 6, 2, 6}, 4), 0)
		if v.uploads.Load() < 2 {
			t.Errorf("%v: the place was sent %d operands", mode, v.uploads.Load())
		}
	}
}

// Every case of ONNX's that the CPU passes also passes on a place with a kernel for each operator.
func TestONNXNodeSuiteOnThePlace(t *testing.T) {
	v := newVendor(t, generic.Map(op.List(), func(s op.Signature) string { return s.Name })...)
	cases, err := verify.Find(testenv.NodeSuite(t))
	check(t, err)
	limits := verify.Tolerance{Relative: 1e-3, Absolute: 1e-5} // each step of a formula is rounded
	for _, dir := range cases {
		err := verify.Case(t.Context(), dir, limits, skiff.WithDevice(v.place))
		isRandom := strings.Contains(dir, "bernoulli") || strings.Contains(dir, "dropout")
		if err != nil && !isRandom && verify.Case(t.Context(), dir, verify.Standard) == nil {
			t.Errorf("%s: %v", filepath.Base(dir), err)
		}
	}
}
