package onnx_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"testing"

	. "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

// The lengths have small factors, a large prime one, and both.
func TestDFTIsItsDefinition(t *testing.T) {
	var examples []example
	for _, n := range []int{1, 2, 7, 12, 45, 61, 67, 134} {
		signal, spectrum := make([]float64, n), make([]float64, 2*n)
		for i := range signal {
			signal[i] = math.Sin(float64(i*i + 1))
		}
		for k := range n {
			var sum complex128
			for j, x := range signal {
				sum += cmplx.Rect(x, -2*math.Pi*float64(j*k)/float64(n))
			}
			spectrum[2*k], spectrum[2*k+1] = real(sum), imag(sum)
		}
		x := tensor.Of(signal, 1, n, 1)
		half := n/2 + 1
		examples = append(examples, example{
			name: fmt.Sprint(n), opset: 20,
			parts: parts(Node("DFT", "x", "whole"), Node("DFT", "x", "half", Attr("onesided", 1)),
				Node("DFT", "half n", "back", Attr("onesided", 1), Attr("inverse", 1))),
			in: tensors{"x": x, "n": tensor.Scalar(int64(n))},
			want: tensors{
				"whole": tensor.Of(spectrum, 1, n, 2), "half": tensor.Of(spectrum[:2*half], 1, half, 2), "back": x,
			},
		})
	}
	checkExamples(t, examples)
}
