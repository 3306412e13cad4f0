package picture

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"
)

// bmpOf returns a file of one column, whose header has 40 bytes.
func bmpOf(height int32, depth, compression uint32, masks []uint32, rows ...uint32) []byte {
	file := []byte("BM")
	words := []uint32{0, 0, uint32(54 + 4*len(masks)), 40, 1, uint32(height), depth<<16 | 1, compression, 0, 0, 0, 0, 0}
	for _, word := range append(append(words, masks...), rows...) {
		file = binary.LittleEndian.AppendUint32(file, word)
	}
	return file
}

func TestBMPWithMasks(t *testing.T) {
	for name, file := range map[string][]byte{
		"555":      bmpOf(2, 16, 0, nil, 0x3ff, 0x7c00),
		"565":      bmpOf(2, 16, 3, []uint32{0xf800, 0x7e0, 0x1f}, 0x7ff, 0xf800),
		"top down": bmpOf(-2, 32, 3, []uint32{0xff000000, 0xff0000, 0xff00}, 0xff000000, 0xffff00),
	} {
		if m, err := View(file); err != nil || !bytes.Equal(m.Pix, []byte{255, 0, 0, 0, 255, 255}) {
			t.Errorf("%s: got %v and %v, want red above cyan", name, m.Pix, err)
		}
		for n := range file {
			if _, err := View(file[:n]); err == nil {
				t.Errorf("%s: its first %d bytes gave no error", name, n)
			}
		}
	}
}

func TestAVariantThatIsNotReadSaysWhatToDo(t *testing.T) {
	const runLengths = 1
	if _, err := View(bmpOf(1, 8, runLengths, nil, 0)); err == nil || !strings.Contains(err.Error(), "save it as PNG") {
		t.Errorf("got %v", err)
	}
}
