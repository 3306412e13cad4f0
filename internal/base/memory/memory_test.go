package memory

import (
	"bytes"
	"math"
	"testing"
)

func TestBlocksAreAlignedAndExact(t *testing.T) {
	sizes := []int{smallBlock - 1, smallBlock, 5<<20 + 1}
	for size := range 1100 {
		sizes = append(sizes, size)
	}
	for _, size := range sizes {
		raw := Raw(size)
		for i := range raw {
			raw[i] = 0xff
		}
		zeroed := Zeroed(size)
		for _, block := range [][]byte{raw, zeroed} {
			if len(block) != size || cap(block) != size || size > 0 && Address(block)%Alignment != 0 {
				t.Fatalf("%d bytes: got %d of %d at %#x", size, len(block), cap(block), Address(block))
			}
		}
		if !bytes.Equal(zeroed, make([]byte, size)) {
			t.Fatalf("%d bytes are not zero", size)
		}
	}
}

func TestOverlap(t *testing.T) {
	b := make([]byte, 8)
	missed := !Overlap(b[:5], b[4:]) || !Overlap(b[2:3], b)
	imagined := Overlap(b[:4], b[4:]) || Overlap(b[4:], b[:4]) || Overlap(b, b[3:3])
	if missed || imagined {
		t.Error("wrong overlap")
	}
}

func TestCastAliases(t *testing.T) {
	block := Zeroed(9)
	words := Cast[int32](block)
	words[1] = -1
	if len(words) != 2 || string(block) != "\x00\x00\x00\x00\xff\xff\xff\xff\x00" || len(Cast[int32](block[:3])) != 0 {
		t.Errorf("got %v over %v", words, block)
	}
}

func TestBudget(t *testing.T) {
	b := Budget(1 << 20)
	tooStrict := b.Check(1<<20) != nil || DefaultBudget().Check(1<<20) != nil
	tooLax := b.Check(-1) == nil || DefaultBudget().Check(math.MaxInt) == nil
	if tooStrict || tooLax {
		t.Error("wrong limit")
	}
	if err := b.Check(3 << 29); err == nil || err.Error() != "needs 1.5 GiB, over the memory limit of 1 MiB" {
		t.Errorf("got %v", err)
	}
}
