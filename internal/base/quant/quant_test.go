package quant_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/testing/gguftest"
	"github.com/skiff/skiff/internal/testing/testenv"
)

// These are the high bytes of two float16 numbers, whose low bytes are 0.
const (
	half = 0x38
	two  = 0x40
)

// In each block the scale is a half, any minimum is two, and the bytes that are not listed are 0.
func TestWeightsWorkedOutFromTheFormats(t *testing.T) {
	type set = map[int]byte
	type weights = map[int]float32
	cases := map[quant.Format]struct {
		bytes set
		want  weights
	}{
		quant.Q4_0: {set{1: half, 2: 0x3F}, weights{0: (15 - 8) / 2.0, 16: (3 - 8) / 2.0, 1: -8 / 2}},
		quant.Q4_1: {set{1: half, 3: two, 5: 0x3F}, weights{1: 15/2.0 + 2, 17: 3/2.0 + 2, 0: 2}},
		quant.Q5_0: {set{1: half, 4: 0x02, 7: 0x3F}, weights{1: (15 - 16) / 2.0, 17: (19 - 16) / 2.0, 0: -16 / 2}},
		quant.Q5_1: {set{1: half, 3: two, 4: 0x02, 9: 0x3F}, weights{1: 31/2.0 + 2, 17: 3/2.0 + 2, 0: 2}},
		quant.Q8_0: {set{1: half, 2: 0x80, 33: 0x7F}, weights{0: -128 / 2, 31: 127 / 2.0, 1: 0}},
		// Weight 209 is in group 13, and its two bits are the third pair in byte 49 of the codes.
		quant.Q2_K: {set{13: 0x23, 16 + 49: 0x20, 81: half, 83: two}, weights{209: 3*2/2 - 2*2, 208: -2 * 2, 0: 0}},
		quant.Q3_K: {
			set{17: 0x40, 32 + 49: 0x20, 96 + 5: 0x30, 96 + 9: 0x80, 109: half},
			weights{209: (35 - 32) * 2 / 2, 208: (35 - 32) * -4 / 2, 0: -32 * -4 / 2},
		},
		// Group 1 has the factors 2 and 1. Group 5, with weight 161, has 19 and 33, whose high bits are beside those.
		quant.Q4_K: {
			set{1: half, 3: two, 5: 0x42, 9: 0x81, 13: 0x13, 16: 0x30, 16 + 65: 0x70},
			weights{32: 2*3/2 - 1*2, 161: 19*7/2.0 - 33*2, 160: -33 * 2},
		},
		quant.Q5_K: {
			set{1: half, 3: two, 5: 0x42, 9: 0x81, 13: 0x13, 16 + 1: 0x20, 48 + 65: 0x70},
			weights{161: 19*23/2.0 - 33*2, 160: -33 * 2},
		},
		quant.Q6_K: {
			set{81: 0x50, 128 + 49: 0x30, 192 + 13: 0xFD, 209: half},
			weights{209: -3 * (53 - 32) / 2.0, 208: -3 * -32 / 2, 0: 0},
		},
		// The codes 0, 8 and 15 stand for -127, 1 and 113.
		quant.IQ4_NL: {set{1: half, 2: 0x8F}, weights{0: 113 / 2.0, 16: 1 / 2.0, 1: -127 / 2.0}},
		quant.IQ4_XS: {
			set{1: half, 3: 0x08, 6: 0x30, 8 + 81: 0x8F},
			weights{161: (35 - 32) * 113 / 2.0, 177: (35 - 32) / 2.0, 0: -32 * -127 / 2},
		},
	}
	for _, format := range quant.Formats {
		layout, c := format.Layout(), cases[format]
		block, got := make([]byte, layout.Bytes), make([]float32, layout.Weights)
		for at, b := range c.bytes {
			block[at] = b
		}
		layout.Decode(got, block)
		if len(c.want) == 0 {
			t.Errorf("%v has no case", format)
		}
		for i, want := range c.want {
			if got[i] != want {
				t.Errorf("%v: weight %d is %v, want %v", format, i, got[i], want)
			}
		}
	}
}

const dequantise = `
import sys, gguf, numpy
numpy.seterr(all="ignore")
for name, number in zip(sys.argv[1::2], sys.argv[2::2]):
    kind = gguf.GGMLQuantizationType(int(number))
    assert kind.name == name, kind
    data = numpy.frombuffer(sys.stdin.buffer.read(1024 * gguf.GGML_QUANT_SIZES[kind][1]), numpy.uint8)
    sys.stdout.buffer.write(gguf.dequantize(data, kind).astype(numpy.float32).tobytes())
`

// Random bytes reach every code and factor, and scales that are subnormal, infinite or NaN.
func TestWeightsEqualThoseOfTheGGUFPackage(t *testing.T) {
	const blocks = 1024
	peer := exec.CommandContext(t.Context(), testenv.Python(t), "-c", dequantise)
	var input bytes.Buffer
	decoded := map[quant.Format][]float32{}
	random := rand.NewChaCha8([32]byte{})
	for _, format := range quant.Formats {
		layout := format.Layout()
		data := make([]byte, blocks*layout.Bytes)
		_, _ = random.Read(data) // it cannot fail
		input.Write(data)
		decoded[format] = make([]float32, blocks*layout.Weights)
		layout.Decode(decoded[format], data)
		peer.Args = append(peer.Args, format.String(), strconv.Itoa(int(gguftest.TypeOf(format))))
	}
	peer.Stdin, peer.Stderr = &input, os.Stderr
	output, err := peer.Output()
	if err != nil {
		t.Fatal(err)
	}
	wants := memory.Cast[float32](output)
	for _, format := range quant.Formats {
		for i, got := range decoded[format] {
			if bothNaN := math.IsNaN(float64(got)) && math.IsNaN(float64(wants[i])); got != wants[i] && !bothNaN {
				t.Errorf("%v: weight %d is %v, want %v", format, i, got, wants[i])
				break
			}
		}
		wants = wants[len(decoded[format]):]
	}
}
