package gguf_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/skiff/skiff/internal/format/gguf"
	"github.com/skiff/skiff/internal/testing/gguftest"
	"github.com/skiff/skiff/tensor"
)

func read(data []byte) (*gguf.Header, error) {
	return gguf.ReadHeader(bytes.NewReader(data), int64(len(data)))
}

func open(files map[string]string, name string) (*gguf.Header, error) {
	return gguf.Open(strings.NewReader(files[name]), name, func(name string) (gguf.File, error) {
		if files[name] == "" {
			return nil, fs.ErrNotExist
		}
		return strings.NewReader(files[name]), nil
	})
}

func wantError(t *testing.T, name string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", name, err, want)
	}
}

func sample() *gguftest.File {
	return &gguftest.File{Metadata: gguftest.Metadata{"k": []string{"x"}}, Tensors: []*gguftest.Tensor{
		gguftest.Floats("a", []float32{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, 2, 5),
		gguftest.Floats("b", []float32{11}, 1),
		gguftest.Floats("c", []float32{12}, 1),
	}}
}

func TestAFileWrittenOutByHand(t *testing.T) {
	const high = "\x00\x00\x00\x00\x00\x00\x00" // of a small uint64
	header := "GGUF\x03\x00\x00\x00" + "\x01" + high + "\x01" + high +
		"\x01" + high + "k" + "\x03\x00\x00\x00" + "\xFE\xFF" +
		"\x01" + high + "w" + "\x02\x00\x00\x00" + "\x02" + high + "\x01" + high + "\x01\x00\x00\x00" + "\x00" + high
	h, err := open(map[string]string{"m": header + strings.Repeat("\x00", 96-len(header)) + "data"}, "m")
	if err != nil {
		t.Fatal(err)
	}
	w, data := h.Tensors[0], make([]byte, 3)
	err = w.ReadAt(data, 1)
	got := fmt.Sprintln(h.Version, h.Metadata, w.Name, w.Type, w.Dims, w.Bytes, string(data), err)
	if want := "3 map[k:-2] w F16 [1 2] 4 ata <nil>\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEveryTypeOfValue(t *testing.T) {
	long := slices.Repeat([]string{"", "é", strings.Repeat("long", 1000)}, 100) // it spans several reads
	for _, c := range [][2]any{
		{uint8(200), int64(200)}, {int8(-1), int64(-1)}, {uint16(65535), int64(65535)}, {int16(-2), int64(-2)},
		{uint32(1 << 31), int64(1 << 31)}, {int32(-3), int64(-3)}, {int64(-4), int64(-4)},
		{uint64(math.MaxUint64), int64(math.MaxInt64)}, {float32(0.9), 0.9}, {0.1, 0.1}, {true, true}, {"é", "é"},
		{[]int8{-1}, []byte{255}}, {[]int32{-1, 2}, []int64{-1, 2}}, {[]float32{0.5}, []float64{0.5}},
		{[]bool{true, false}, []bool{true, false}}, {[]string{}, []string{}}, {long, long},
	} {
		data := (&gguftest.File{Version: 2, Metadata: gguftest.Metadata{"k": c[0]}}).Bytes()
		h, err := gguf.ReadHeader(iotest.HalfReader(bytes.NewReader(data)), int64(len(data)))
		if err != nil || !reflect.DeepEqual(h.Metadata["k"], c[1]) {
			t.Errorf("%.40s: %v", fmt.Sprintf("%T %[1]v", c[0]), err)
		}
	}
}

func TestTensorsAreFoundAtAnyAlignmentAndFromAnyPart(t *testing.T) {
	files := sample().Split("m", 3)
	for _, alignment := range []int{1, 8, 4096} {
		files[fmt.Sprint(alignment)] = string(sample().With(gguftest.Metadata{"general.alignment": alignment}).Bytes())
	}
	for name := range files {
		h, err := open(files, name)
		if err != nil || len(h.Tensors) != 3 || h.Metadata["k"] == nil {
			t.Fatalf("%s: got %v, %v", name, h, err)
		}
		last := tensor.Of([]float32{0}, 1)
		if err := h.Tensors[2].ReadAt(last.Bytes(), 0); err != nil || tensor.Data[float32](last)[0] != 12 {
			t.Errorf("%s: got %v, %v", name, last, err)
		}
	}
}

func TestEveryShortFileIsRefused(t *testing.T) {
	data := sample().Bytes()
	for length := range len(data) {
		_, err := read(data[:length])
		wantError(t, fmt.Sprint(length, " bytes"), err, "cut short")
	}
}

func TestLyingHeaders(t *testing.T) {
	// In the sample, these are the places of the counts, of the key, and of the first tensor.
	const tensors, keys, key, array, text, rank, row = 8, 16, 24, 37, 49, 67, 71
	for want, c := range map[string]struct {
		at    int
		value any
	}{
		"not a GGUF file":                        {0, []byte("GGML")},
		"claims 18446744073709551615 tensors":    {tensors, uint64(math.MaxUint64)},
		"its header needs 1440000 more bytes":    {tensors, uint64(60000)},
		"claims 1099511627776 keys":              {keys, uint64(1 << 40)},
		"claims 2000 bytes in a name":            {key, uint64(2000)},
		`the key "k": 13 is not a type of value`: {array, uint32(13)},
		"claims 2305843009213693952 elements":    {array + 4, uint64(1 << 61)},
		`"k": the file is cut short or damaged`:  {array + 4, uint64(1 << 20)},
		"claims 9223372036854775808 bytes":       {text, uint64(1 << 63)},
		`the tensor "a": it has 5 dimensions`:    {rank, uint32(5)},
		"a dimension of 0":                       {row, uint64(0)},
		"a dimension of 4611686018427387904":     {row, uint64(1 << 62)},
		"a dimension of 1073741824":              {row, []uint64{1 << 30, 1 << 30}},
		`the tensor "a" needs 8000 bytes`:        {row, uint64(1000)},
	} {
		data := sample().Bytes()
		_, _ = binary.Encode(data[c.at:], binary.LittleEndian, c.value)
		_, err := read(data)
		wantError(t, want, err, want)
	}
	for want, change := range map[string]func(f *gguftest.File){
		`the tensors "a" and "b" overlap`:  func(f *gguftest.File) { f.Tensor("b").Misplaced = -32 },
		`the tensors "b" and "c" overlap`:  func(f *gguftest.File) { f.Tensor("c").Misplaced = -32 },
		"not a multiple of the alignment":  func(f *gguftest.File) { f.Tensor("b").Misplaced = 4 },
		"at offset 18446744073709551584":   func(f *gguftest.File) { f.Tensor("a").Misplaced = -32 },
		"5 weights are not whole Q4_0":     func(f *gguftest.File) { f.Tensor("a").Type = 2 },
		`the tensor "a" is there twice`:    func(f *gguftest.File) { f.Tensor("b").Name = "a" },
		"alignment is 48, want a power":    func(f *gguftest.File) { f.Metadata["general.alignment"] = 48 },
		"alignment is 0, want a power":     func(f *gguftest.File) { f.Metadata["general.alignment"] = 0 },
		"general.alignment is x, want int": func(f *gguftest.File) { f.Metadata["general.alignment"] = "x" },
		"split.no is 2, but split.count is": func(f *gguftest.File) {
			f.With(gguftest.Metadata{"split.no": 2, "split.count": 2})
		},
	} {
		f := sample()
		change(f)
		_, err := open(map[string]string{"m": string(f.Bytes())}, "m")
		wantError(t, want, err, want)
	}
	twice := sample().With(gguftest.Metadata{"key1": 1, "key2": 2}).Bytes()
	_, err := read(bytes.Replace(twice, []byte("key2"), []byte("key1"), 1))
	wantError(t, "a key twice", err, `the key "key1": it is there twice`)
}

// A header may claim what a file of gigabytes has room for.
func TestLimitsHoldInALargeFile(t *testing.T) {
	data := (&gguftest.File{Metadata: gguftest.Metadata{"k": []string{}}}).Bytes()
	binary.LittleEndian.PutUint64(data[41:], 1<<24)
	_, err := gguf.ReadHeader(bytes.NewReader(append(data, make([]byte, 1<<20)...)), 1<<40)
	wantError(t, "many texts", err, "over the limit of 128 MiB")
}

func TestUnsupportedFiles(t *testing.T) {
	for want, f := range map[string]*gguftest.File{
		"version 1 is not":   {Version: 1},
		"version 4 is not":   {Version: 4},
		"big-endian":         {Version: 3 << 24},
		"an array of arrays": {Metadata: gguftest.Metadata{"k": [][]int32{{1}}}},
	} {
		_, err := read(f.Bytes())
		if wantError(t, want, err, want); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%v does not match ErrUnsupported", err)
		}
	}
}

func TestPartsThatDoNotBelongTogether(t *testing.T) {
	const first, second, third = "m-00001-of-00003.gguf", "m-00002-of-00003.gguf", "m-00003-of-00003.gguf"
	parts := sample().Split("m", 3)
	empty := sample()
	empty.Tensors = nil
	empty.With(gguftest.Metadata{"split.no": 1, "split.count": 3, "split.tensors.count": 3})
	for want, replacement := range map[string]string{
		second + ": the file is missing":      "",
		second + ": the file is cut short":    parts[second][:len(parts[second])-1],
		"it says that it is part 3 of 3":      parts[third],
		"have 2 tensors, but split.tensors.c": string(empty.Bytes()),
	} {
		_, err := open(map[string]string{first: parts[first], second: replacement, third: parts[third]}, first)
		wantError(t, want, err, want)
	}
	_, err := open(map[string]string{"m.gguf": parts[second]}, "m.gguf")
	wantError(t, "renamed", err, "under a name that ends -00002-of-00003.gguf")
}

func TestModelsAmongFiles(t *testing.T) {
	for files, want := range map[string]string{
		"README.md b.gguf a.gguf ._a.gguf mmproj-F16.gguf imatrix.gguf":  "a.gguf b.gguf",
		"Q8/m-00002-of-00002.gguf Q8/m-00001-of-00002.gguf":              "Q8/m-00001-of-00002.gguf",
		"m-00002-of-00002.gguf m-00001-of-00002.gguf.incomplete a.ggufx": "m-00001-of-00002.gguf",
		"mmproj.gguf": "mmproj.gguf",
	} {
		if got := strings.Join(gguf.Models(strings.Fields(files)), " "); got != want {
			t.Errorf("%s: got %s, want %s", files, got, want)
		}
	}
}
