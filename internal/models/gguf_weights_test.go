package models

import (
	"bytes"
	"testing"

	"github.com/skiff/skiff/internal/format/gguf"
)

func TestPairsAreSeparatedFromAnyOffset(t *testing.T) {
	// There are two heads of four rows, and a row is one float16.
	const interleaved, want = "aAcCbBdDeEgGfFhH", "aAbBcCdDeEfFgGhH"
	const high = "\x00\x00\x00\x00\x00\x00\x00" // of a small uint64
	header := "GGUF\x03\x00\x00\x00\x01" + high + "\x00" + high +
		"\x01" + high + "q" + "\x01\x00\x00\x00\x08" + high + "\x01\x00\x00\x00\x00" + high + high
	h, err := gguf.Open(bytes.NewReader([]byte(header+interleaved)), "", nil)
	if err != nil {
		t.Fatal(err)
	}
	read := separatePairs(h.Tensors[0], 8, 4)
	for start := range len(want) {
		for end := start; end <= len(want); end++ {
			got := make([]byte, end-start)
			if err := read(got, start); err != nil || string(got) != want[start:end] {
				t.Fatalf("bytes %d to %d are %q, %v", start, end, got, err)
			}
		}
	}
}
