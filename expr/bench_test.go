package expr_test

import (
	"testing"

	"github.com/skiff/skiff/expr"
)

func BenchmarkEagerAdd(b *testing.B) {
	x := executor(b, expr.Eager).Const(ramp(4))
	b.ReportAllocs()
	for b.Loop() {
		expr.Add(x, x)
	}
}
