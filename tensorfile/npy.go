package tensorfile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/tensor"
)

// readNPY reads an array that takes up exactly size bytes.
func readNPY(r io.Reader, size int64, left *budget) (*tensor.Tensor, error) {
	h, used, err := readNPYHeader(r)
	if err != nil {
		return nil, err
	}
	held, err := h.meta.ByteSize()
	if err != nil {
		return nil, err
	}
	stored := tensor.ShapeOf(h.meta.Shape.Size(), h.itemSize).Size()
	switch present := size - int64(used); {
	case stored < 0:
		return nil, fmt.Errorf("the size of %v overflows", h.meta)
	case present < int64(stored):
		return nil, fmt.Errorf("%w: %v needs %d bytes, but has %d", errTruncated, h.meta, stored, present)
	case present > int64(stored):
		return nil, fmt.Errorf("%d bytes follow the data of %v", present-int64(stored), h.meta)
	}
	data, err := left.read(r, h.meta, stored)
	if err != nil {
		return nil, err
	}
	if h.bigEndian {
		swapBytes(data, h.wordSize())
	}
	if h.fortran && h.meta.Shape.Rank() > 1 && stored > 0 {
		if err := memory.Budget(*left).Check(stored); err != nil {
			return nil, fmt.Errorf("%v in Fortran order %w", h.meta, err)
		}
		data = toRowMajor(data, h.meta.Shape, h.itemSize)
	}
	if h.meta.DType != tensor.String {
		return tensor.FromBytes(h.meta, data)
	}
	if err := cmp.Or(left.take(held), left.take(stored)); err != nil {
		return nil, fmt.Errorf("%v %w", h.meta, err)
	}
	texts := memory.Make[string](h.meta.Shape.Size())
	for i := 0; len(data) > 0; i++ {
		texts[i] = decodeString(data[:h.itemSize], h.unicode)
		data = data[h.itemSize:]
	}
	return tensor.Of(texts, h.meta.Shape.Dims()...), nil
}

// wordSize is the unit that byte order applies to.
func (h npyHeader) wordSize() int {
	switch {
	case h.unicode:
		return 4
	case h.meta.DType == tensor.String:
		return 1
	case h.meta.DType == tensor.Complex64, h.meta.DType == tensor.Complex128:
		return h.itemSize / 2
	}
	return h.itemSize
}

func swapBytes(data []byte, width int) {
	for word := range slices.Chunk(data, width) {
		slices.Reverse(word)
	}
}

// toRowMajor reorders items whose first index varies fastest.
func toRowMajor(data []byte, shape tensor.Shape, itemSize int) []byte {
	out := memory.Raw(len(data))
	dims := shape.Dims()
	strides := shape.Strides().Dims()
	index := make([]int, len(dims))
	at := 0
	for item := range slices.Chunk(data, itemSize) {
		copy(out[at*itemSize:], item)
		for axis := range dims {
			at += strides[axis]
			index[axis]++
			if index[axis] < dims[axis] {
				break
			}
			at -= dims[axis] * strides[axis]
			index[axis] = 0
		}
	}
	return out
}

// decodeString drops the zeros that pad an item.
func decodeString(item []byte, unicode bool) string {
	used := bytes.TrimRight(item, "\x00")
	if !unicode {
		return string(used)
	}
	var text strings.Builder
	for at := 0; at < len(used); at += 4 {
		text.WriteRune(rune(binary.LittleEndian.Uint32(item[at:])))
	}
	return text.String()
}

func writeNPY(w io.Writer, t *tensor.Tensor) error {
	if t.DType() == tensor.String {
		return writeNPYStrings(w, tensor.Data[string](t), t.Shape())
	}
	descr, err := npyDescr(t.DType())
	if err != nil {
		return err
	}
	if _, err := w.Write(encodeNPYHeader(descr, t.Shape())); err != nil {
		return err
	}
	_, err = w.Write(t.Bytes())
	return err
}

// writeNPYStrings writes Unicode, or bytes if any string is not UTF-8.
func writeNPYStrings(w io.Writer, texts []string, shape tensor.Shape) error {
	unicode := true
	mostBytes, mostRunes := 1, 1
	for i, text := range texts {
		if strings.HasSuffix(text, "\x00") {
			return fmt.Errorf("string %d ends in a zero byte, which NumPy would drop: use .pb", i)
		}
		unicode = unicode && utf8.ValidString(text)
		mostBytes = max(mostBytes, len(text))
		mostRunes = max(mostRunes, utf8.RuneCountInString(text))
	}
	descr := fmt.Sprint("|S", mostBytes)
	itemSize := mostBytes
	if unicode {
		descr = fmt.Sprint("<U", mostRunes)
		itemSize = 4 * mostRunes
	}
	buffered := bufio.NewWriter(w)
	_, _ = buffered.Write(encodeNPYHeader(descr, shape)) // Flush reports any failure
	item := make([]byte, itemSize)
	for _, text := range texts {
		clear(item)
		if unicode {
			for i, r := range []rune(text) {
				binary.LittleEndian.PutUint32(item[4*i:], uint32(r))
			}
		} else {
			copy(item, text)
		}
		_, _ = buffered.Write(item)
	}
	return buffered.Flush()
}
