package expr_test

import (
	"runtime"
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

func TestConstBorrowsWhileSetAndParamCopy(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		given := ramp(2)
		constant, input, param := ex.Const(given), inputOf(t, ex, given), ex.Param(given)
		equal(t, &floats(eval(t, constant))[0], &floats(given)[0])
		floats(given)[0] = 9
		holds(t, input, 0, 1)
		holds(t, param, 0, 1)
	})
}

func TestResultsNeverChange(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		x := inputOf(t, ex, ramp(4))
		head := expr.Split(x, []int{2, -1}, 0)[0]
		before := eval(t, head)
		check(t, x.Update(func(in *tensor.Tensor) { floats(in)[1] = 7 }))
		equal(t, floats(eval(t, head))[1] == 7, ex.Mode() != expr.Eager)
		whole := eval(t, x)
		check(t, x.Set(list(5, 5, 5, 5)))
		eval(t, head)
		check(t, ex.Close())
		same(t, floats(before), 0, 1)
		same(t, floats(whole), 0, 7, 2, 3)
	})
}

func TestUpdateCopiesOnlyWhatIsSeen(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		x := inputOf(t, ex, ramp(4))
		address := func() (first *float32) {
			check(t, x.Update(func(in *tensor.Tensor) { first = &floats(in)[0] }))
			return first
		}
		first := address()
		eval(t, expr.Neg(x))
		equal(t, address(), first)
		eval(t, x)
		equal(t, address() == first, false)
	})
}

func TestEvalInto(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		a, b := ramp(5), ramp(4)
		sum := expr.Add(expr.Mul(ex.Const(a.Slice(0, 4)), 2), ex.Const(b))
		apart := ramp(4)
		check(t, sum.EvalInto(t.Context(), apart))
		same(t, floats(apart), 0, 3, 6, 9)
		says(t, sum.EvalInto(t.Context(), ramp(2, 2)), "want float32[4], got float32[2, 2]")
		if ex.Mode() != expr.Eager {
			says(t, sum.EvalInto(t.Context(), a.Slice(1, 5)), "partly overlaps")
		}
		check(t, sum.EvalInto(t.Context(), b))
		same(t, floats(b), 0, 3, 6, 9)
	})
}

func TestEvalIntoAnOperandFeedsTheNextRead(t *testing.T) {
	ex, weights := executor(t, expr.LazyFull), tensor.Of([]float32{1, 1, 0, 1}, 2, 2)
	product := expr.MatMul(inputOf(t, ex, weights), ex.Const(weights))
	for range 3 {
		check(t, product.EvalInto(t.Context(), weights))
	}
	same(t, floats(weights), 1, 4, 0, 1)
	holds(t, product, 1, 5, 0, 1)
}

func TestLoopsUseConstantMemory(t *testing.T) {
	inUse := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for mode, steps := range map[expr.Mode]int{expr.Eager: 1_000_000, expr.LazyFull: 10_000} {
		ex := executor(t, mode)
		x, one, before := ex.Const(list(0)), expr.Const(list(1)), inUse()
		for range steps {
			x = expr.Add(x, one)
			if mode != expr.Eager {
				eval(t, x)
			}
		}
		if grown := inUse() - before; grown > 1<<20 {
			t.Errorf("%v: %d steps kept %d bytes", mode, steps, grown)
		}
		holds(t, x, float32(steps))
	}
}
