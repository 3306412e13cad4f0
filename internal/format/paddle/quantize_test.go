package paddle_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/backend/cpu"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/compile"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func intAttr(name string, value int) string { return attribute(name, 0, number(3, value)) }

// integerProducts counts the products of a model that the compiler gives to the integer kernels.
func integerProducts(t *testing.T, path string) (count int) {
	t.Helper()
	source, err := engine.FromPath(path)
	check(t, err)
	model, err := source.Import(memory.DefaultBudget())
	check(t, err)
	config := exec.Config{Backend: cpu.Backend(), Threads: 1, Budget: memory.DefaultBudget()}
	for _, n := range compile.Optimize(model.Graph, config).Nodes {
		fused, _ := ops.AsFused(n.Op)
		if product, ok := fused.Core.(ops.EncodedProduct); ok && product.Input != nil {
			count++
		}
	}
	return count
}

// saved writes the files, and returns their folder.
func (f folder) saved(t *testing.T) string {
	dir := t.TempDir()
	for name, data := range f {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(data), 0o600))
	}
	return dir
}

// quantizing returns a program with the input scale s, the weights w, their scales ws, and a zero point.
// The step of the input is 2, and those of the two columns are 1 and ½.
func quantizing(weights, zero string, operators ...string) folder {
	declared := variable("s", floatType, 1, 1) + variable("w", floatType, 1, 2, 2) +
		variable("ws", floatType, 1, 2) + variable("zero", floatType, 1, 1)
	return folder{
		"m.pdmodel": legacy([]int{-1, 2}, declared, strings.Join(operators, "")),
		"s":         record(nil, 254), "w": weights, "ws": record([]int{1, 2}, 127, 63.5), "zero": zero,
	}
}

func linear(kind, x, scale, y string, axis int, attrs ...string) string {
	slots := fmt.Sprintf("X=%s Scale=%s ZeroPoint=zero -> Y=%s", x, scale, y)
	return operator(kind+"_linear", slots, append(attrs, intAttr("quant_axis", axis))...)
}

var (
	floatCodes = record([]int{2, 2}, 127, 2, -3, -127)
	noShift    = record([]int{1}, 0)
)

func TestEachSpellingReachesTheIntegerKernels(t *testing.T) {
	const int8Type = 21
	stated := description(int8Type, []int{2, 2})
	head := binary.LittleEndian.AppendUint32(make([]byte, 16), uint32(len(stated)))
	byteCodes := string(head) + stated + "\x7f\x02\xfd\x81"
	product := operator("matmul_v2", "X=a Y=b -> Out=y")
	linears := []string{
		linear("quantize", "x", "s", "q", -1), linear("dequantize", "q", "s", "a", -1),
		linear("dequantize", "w", "ws", "b", 1), product,
	}
	for name, files := range map[string]folder{
		"codes in floats": quantizing(floatCodes, noShift, linears...),
		"codes in bytes":  quantizing(byteCodes, noShift, linears...),
		"trained": quantizing(record([]int{2, 2}, 127, 1.1, -3.2, -63.5), noShift,
			operator("fake_quantize_dequantize_moving_average_abs_max", "X=x InScale=s -> Out=a"),
			operator("fake_channel_wise_quantize_dequantize_abs_max", "X=w -> Out=b", intAttr("quant_axis", 1)),
			product),
		"frozen": quantizing(floatCodes, noShift,
			operator("fake_quantize_range_abs_max", "X=x InScale=s -> Out=q OutScale=t"),
			operator("mul", "X=q Y=w -> Out=p"),
			operator("fake_channel_wise_dequantize_max_abs", "X=p Scales=ws,t -> Out=y", intsAttr("quant_bits", 8, 8))),
	} {
		t.Run(name, func(t *testing.T) {
			in := tensors{"x": tensor.Of([]float32{2.4, -3.9, 1000, 0}, 2, 2)} // 2, -4, 254 and 0, once rounded
			files.gives(t, "m.pdmodel", in, tensor.Of([]float32{266, 256, 254 * 127, 254}, 2, 2))
			if count := integerProducts(t, files.saved(t)); count != 1 {
				t.Errorf("there are %d integer products, want 1", count)
			}
		})
	}
}

func TestHowCodesAreRounded(t *testing.T) {
	in := tensors{"x": tensor.Of([]float32{1, 3, 5, -5, 1000, -1000}, 3, 2)}
	for _, c := range []struct {
		attr string
		want []float32
	}{
		{intAttr("round_type", 0), []float32{0, 2, 2, -2, 127, -128}},
		{intAttr("round_type", 1), []float32{1, 2, 3, -3, 127, -127}},
		{intAttr("bit_length", 4), []float32{0, 0, 0, 0, 7, -8}},
		{intAttr("bit_length", 10), []float32{2, 6, 10, -10, 511, -512}},
		{attribute("only_observer", 6, number(10, 1)), []float32{1, 3, 5, -5, 1000, -1000}},
	} {
		files := quantizing(floatCodes, noShift, linear("quantize", "x", "s", "y", -1, c.attr))
		files.gives(t, "m.pdmodel", in, tensor.Of(c.want, 3, 2))
	}
}

func TestCodesThatAreNoBytesKeepTheirValues(t *testing.T) {
	files := quantizing(record([]int{2, 2}, 300, 0.5, 1, 2), noShift,
		linear("dequantize", "w", "ws", "b", 1), operator("matmul_v2", "X=x Y=b -> Out=y"))
	files.gives(t, "m.pdmodel", tensors{"x": tensor.Of([]float32{1, 0}, 1, 2)}, tensor.Of([]float32{300, 0.25}, 1, 2))
}

func TestQuantizersThatAreRefused(t *testing.T) {
	with := func(scale string, axis int, attrs ...string) folder {
		return quantizing(floatCodes, noShift, linear("quantize", "x", scale, "y", axis, attrs...))
	}
	shifted := with("s", -1)
	shifted["zero"] = record([]int{1}, 3)
	for want, files := range map[string]folder{
		"a ZeroPoint other than 0":            shifted,
		"qmax is 448":                         with("s", -1, intAttr("qmax", 448)),
		"round_type is 2":                     with("s", -1, intAttr("round_type", 2)),
		"cannot quantise to 1 bits":           with("s", -1, intAttr("bit_length", 1)),
		"want one for each of the 2 channels": with("s", 1),
		"want one number, or a quant_axis":    with("ws", -1),
	} {
		_, err := files.load("m.pdmodel")
		expect(t, err, want)
	}
}
