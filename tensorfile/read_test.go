package tensorfile

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func equal(a, b *tensor.Tensor) bool {
	if !reflect.DeepEqual(a.Meta(), b.Meta()) {
		return false
	}
	if a.DType() == tensor.String {
		return slices.Equal(tensor.Data[string](a), tensor.Data[string](b))
	}
	return bytes.Equal(a.Bytes(), b.Bytes())
}

func encoded(format Format, tensors ...Named) []byte {
	var b bytes.Buffer
	must(0, Encode(&b, format, &File{Tensors: tensors}))
	return b.Bytes()
}

func npy(descr, fortran, shape, data string) []byte {
	header := fmt.Sprintf("{'descr': %s, 'fortran_order': %s, 'shape': (%s), }\n", descr, fortran, shape)
	return append(binary.LittleEndian.AppendUint32([]byte("\x93NUMPY\x02\x00"), uint32(len(header))), header+data...)
}

func safetensorsOf(header, data string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+data...)
}

// zipOf stores the same bytes under each header, whatever those claim.
func zipOf(data []byte, headers ...zip.FileHeader) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for _, header := range headers {
		must(must(w.CreateRaw(&header)).Write(data))
	}
	must(0, w.Close())
	return b.Bytes()
}

func TestNPYStorageOrders(t *testing.T) {
	for _, c := range []struct {
		data []byte
		want *tensor.Tensor
	}{
		{npy("'|u1'", "True", "2, 3", "\x01\x04\x02\x05\x03\x06"), tensor.Of([]uint8{1, 2, 3, 4, 5, 6}, 2, 3)},
		{npy(`">i2"`, "False", "2L,", "\x01\x00\xff\xfe"), tensor.Of([]int16{256, -2}, 2)},
		{npy("'>c8'", "False", "", "\x3f\x80\x00\x00\x40\x00\x00\x00"), tensor.Scalar[complex64](1 + 2i)},
		{npy("'|b1'", "False", "3,", "\x00\x02\xff"), tensor.Of([]bool{false, true, true}, 3)},
		{npy("'>U2'", "False", "", "\x00\x00\x01\x00\x00\x00\x00\x00"), tensor.Scalar("Ā")},
		{npy("'|S3'", "False", "2,", "a\x00b\xff\x00\x00"), tensor.Of([]string{"a\x00b", "\xff"}, 2)},
		{npy("'<U0'", "True", "1, 2", ""), tensor.Of([]string{"", ""}, 1, 2)},
	} {
		if got := must(Parse(c.data)).Tensors[0].Tensor; !equal(got, c.want) {
			t.Errorf("got %v, want %v", got, c.want)
		}
	}
}

func TestFaultyFiles(t *testing.T) {
	array := npy("'|u1'", "False", "1,", "x")
	size := uint64(len(array))
	stored := zip.FileHeader{Name: "a.npy", CompressedSize64: size, UncompressedSize64: size}
	badSum := stored
	badSum.CRC32 = 1
	entry := func(name, dtype string, from, to int) string {
		return fmt.Sprintf(`%q:{"dtype":%q,"shape":[2],"data_offsets":[%d,%d]}`, name, dtype, from, to)
	}
	for want, data := range map[string][]byte{
		"empty":             nil,
		"Git LFS pointer":   []byte("version https://git-lfs.github.com/spec/v1\n"),
		"HTML page":         []byte("\n<!DOCTYPE html><html>"),
		"not a tensor file": []byte("1,2,3\n"),
		"an ONNX model":     onnxtest.Model(17),

		"object arrays":     npy("'|O'", "False", "1,", "pickle"),
		"structured arrays": npy("[('a', '<f4')]", "False", "1,", "abcd"),
		`type "<M8[s]"`:     npy("'<M8[s]'", "False", "0,", ""),
		"malformed":         npy("'<f4'", "0", "", ""),
		"negative":          npy("'<f4'", "False", "-1,", ""),
		"overflows":         npy("'<f4'", "False", "2000000000, 2000000000, 2000000000", ""),
		"limit is 12":       npy("'<f4'", "False", strings.Repeat("1,", 13), "abcd"),
		"needs 400000000":   npy("'<f4'", "False", "100000000,", ""),
		"3 bytes follow":    npy("'|u1'", "False", "", "abcd"),
		"version 9.0":       []byte("\x93NUMPY\x09\x00"),
		"limit is 1048576":  []byte("\x93NUMPY\x02\x00\xff\xff\xff\xff"),

		"two arrays":        zipOf(array, stored, stored),
		"checksum":          zipOf(array, badSum),
		"not a NumPy array": zipOf(make([]byte, len(array)), stored),
		"method 12":         zipOf(nil, zip.FileHeader{Name: "a", Method: 12}),
		"entries overlap": zipOf(nil,
			zip.FileHeader{Name: "a", CompressedSize64: 150},
			zip.FileHeader{Name: "b", CompressedSize64: 150}),
		"claims": zipOf(nil, zip.FileHeader{Name: "a", Method: zip.Deflate, UncompressedSize64: 1 << 40}),
		"refused as a zip bomb": zipOf(make([]byte, 2<<20),
			zip.FileHeader{Name: "a", Method: zip.Deflate, CompressedSize64: 2 << 20, UncompressedSize64: 2 << 30}),

		"two tensors":          safetensorsOf("{"+entry("a", "U8", 0, 2)+","+entry("a", "U8", 2, 4)+"}", "abcd"),
		"overlap or leave":     safetensorsOf("{"+entry("a", "U8", 0, 2)+","+entry("b", "U8", 1, 3)+"}", "abc"),
		"needs 8 bytes":        safetensorsOf("{"+entry("a", "F32", 0, 2)+"}", "ab"),
		`"F6_E2M3"`:            safetensorsOf("{"+entry("a", "F6_E2M3", 0, 2)+"}", "ab"),
		"follow the last":      safetensorsOf("{}", "ab"),
		"want a shape":         safetensorsOf(`{"a":null}`, ""),
		"follows the JSON":     safetensorsOf("{}x", ""),
		"safetensors header: ": safetensorsOf("{", ""),
	} {
		_, err := Parse(data)
		refused(t, err, want)
	}
}

func TestEveryTruncationIsReported(t *testing.T) {
	for format := range encoders {
		data := encoded(format, Named{"x", tensor.Of([]float32{1, 2, 3}, 3)})
		for size := 1; size < len(data); size++ {
			_, err := Decode(io.LimitReader(bytes.NewReader(data), int64(size)))
			refused(t, err, "truncated")
		}
	}
}

func TestTensorsShareOneBudget(t *testing.T) {
	array, left := npy("'|u1'", "False", "3,", "abc"), budget(5)
	must(readNPY(bytes.NewReader(array), int64(len(array)), &left))
	_, err := readNPY(bytes.NewReader(array), int64(len(array)), &left)
	refused(t, err, "memory limit")
}

func TestReadNamesTheFile(t *testing.T) {
	dir := t.TempDir()
	_, err := Read(dir)
	refused(t, err, dir+": a folder")
}

func FuzzParse(f *testing.F) {
	for format := range encoders {
		f.Add(encoded(format, Named{"x", tensor.Of([]int16{1, 2, 3, 4}, 2, 2)}))
	}
	f.Add(npy("'>U1'", "True", "1, 2", "\x00\x00\x00a\x00\x00\x00b"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Parse(data)
		if err != nil {
			return
		}
		for _, named := range file.Tensors {
			if named.Tensor.Shape().Size() >= 1<<16 {
				continue
			}
			again := must(Parse(encoded(PB, named)))
			if !equal(again.Tensors[0].Tensor, named.Tensor) {
				t.Errorf("%v changed when it was written and read", named.Tensor)
			}
		}
	})
}
