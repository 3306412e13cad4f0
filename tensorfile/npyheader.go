package tensorfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/tensor"
)

const (
	npyMagic     = "\x93NUMPY"
	npyAlignment = 64
	maxNPYHeader = 1 << 20
)

var npyCodes = map[tensor.DType]string{
	tensor.Bool: "b1", tensor.Float16: "f2", tensor.Float32: "f4", tensor.Float64: "f8",
	tensor.Int8: "i1", tensor.Int16: "i2", tensor.Int32: "i4", tensor.Int64: "i8",
	tensor.Uint8: "u1", tensor.Uint16: "u2", tensor.Uint32: "u4", tensor.Uint64: "u8",
	tensor.Complex64: "c8", tensor.Complex128: "c16",
}

// npyHeader says how an array is stored.
type npyHeader struct {
	meta      tensor.Meta
	itemSize  int
	unicode   bool // strings are UTF-32, and not bytes
	bigEndian bool
	fortran   bool
}

// readNPYHeader also returns how many bytes it read.
func readNPYHeader(r io.Reader) (npyHeader, int, error) {
	var start [12]byte
	if err := readFull(r, start[:8]); err != nil {
		return npyHeader{}, 0, err
	}
	if string(start[:6]) != npyMagic {
		return npyHeader{}, 0, errors.New("not a NumPy array")
	}
	used := 12
	if major := start[6]; major == 1 {
		used = 10
	} else if major != 2 && major != 3 {
		return npyHeader{}, 0, fmt.Errorf(".npy version %d.%d is unknown", major, start[7])
	}
	if err := readFull(r, start[8:used]); err != nil {
		return npyHeader{}, 0, err
	}
	length := binary.LittleEndian.Uint32(start[8:])
	if length > maxNPYHeader {
		return npyHeader{}, 0, fmt.Errorf("the .npy header has %d bytes, but the limit is %d", length, maxNPYHeader)
	}
	text := make([]byte, length)
	if err := readFull(r, text); err != nil {
		return npyHeader{}, 0, err
	}
	h, err := parseNPYHeader(string(text))
	return h, used + len(text), err
}

// parseNPYHeader reads a Python literal such as
// {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
func parseNPYHeader(text string) (h npyHeader, err error) {
	compact := strings.Join(strings.Fields(text), "")
	compact = strings.ReplaceAll(compact, `"`, "'")
	if strings.Contains(compact, "'descr':[") {
		return h, errors.New("structured arrays are not supported: save each field as an array of its own")
	}
	descr, hasDescr := between(compact, "'descr':'", "'")
	tuple, hasShape := between(compact, "'shape':(", ")")
	h.fortran = strings.Contains(compact, "'fortran_order':True")
	hasOrder := h.fortran || strings.Contains(compact, "'fortran_order':False")
	if !hasDescr || !hasShape || !hasOrder {
		return h, fmt.Errorf("the .npy header is malformed: %.100q", strings.TrimSpace(text))
	}
	var dims []int
	if tuple != "" {
		for field := range strings.SplitSeq(strings.TrimSuffix(tuple, ","), ",") {
			dim, err := strconv.Atoi(strings.TrimSuffix(field, "L")) // Python 2 wrote 3L
			if err != nil {
				return h, fmt.Errorf("the shape (%.100s) is malformed or overflows", tuple)
			}
			dims = append(dims, dim)
		}
	}
	h.meta.Shape, err = shapeOf(dims)
	if err != nil {
		return h, err
	}
	return h, h.setType(descr)
}

func between(text, before, after string) (string, bool) {
	_, rest, opened := strings.Cut(text, before)
	inner, _, closed := strings.Cut(rest, after)
	return inner, opened && closed
}

func (h *npyHeader) setType(descr string) error {
	code := strings.TrimLeft(descr, "<>|=")
	h.bigEndian = strings.HasPrefix(descr, ">")
	for dtype, known := range npyCodes {
		if code == known {
			h.meta.DType = dtype
			h.itemSize = dtype.Bits() / 8
			return nil
		}
	}
	if strings.HasPrefix(code, "O") {
		return errors.New("object arrays are pickled Python, and are not supported: " +
			"convert with astype(str) or astype(float)")
	}
	h.unicode = strings.HasPrefix(code, "U")
	if h.unicode || strings.HasPrefix(code, "S") {
		if length, err := strconv.Atoi(code[1:]); err == nil && length >= 0 && length <= math.MaxInt32/4 {
			h.meta.DType = tensor.String
			h.itemSize = generic.Pick(h.unicode, 4*length, length)
			return nil
		}
	}
	return fmt.Errorf("the NumPy type %.20q is not supported", descr)
}

func npyDescr(dtype tensor.DType) (string, error) {
	code, ok := npyCodes[dtype]
	switch {
	case !ok:
		return "", fmt.Errorf("NumPy has no %v: use .safetensors or .pb", dtype)
	case dtype.Bits() == 8:
		return "|" + code, nil
	}
	return "<" + code, nil
}

// encodeNPYHeader returns a header whose length does not depend on the first
// dimension, so that it can be rewritten when rows are added.
func encodeNPYHeader(descr string, shape tensor.Shape) []byte {
	const mostDigits = 21
	tuple := shape.String()
	spare := 0
	if shape.Rank() > 0 {
		spare = mostDigits - len(strconv.Itoa(shape.At(0)))
	}
	if shape.Rank() == 1 {
		tuple += ","
	}
	header := []byte(npyMagic + "\x01\x00\x00\x00") // the version, and room for the length
	header = fmt.Appendf(header, "{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, tuple)
	spare += npyAlignment - (len(header)+spare+1)%npyAlignment
	header = append(header, strings.Repeat(" ", spare)+"\n"...)
	binary.LittleEndian.PutUint16(header[8:], uint16(len(header)-10))
	return header
}
