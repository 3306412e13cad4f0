package gguf

import (
	"fmt"
	"io"
	"unsafe"
)

// chunkBytes are read at a time. Texts are slices of a chunk, since a vocabulary has too many to allocate each.
const chunkBytes = 128 << 10

// scanner reads a header from start to end. After its first error, all that it gives is zero.
type scanner struct {
	source   io.Reader
	size     int64  // of the file
	position int64  // of the window in the file
	window   string // read, and not yet taken
	elements int    // of the arrays so far
	err      error
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
		s.window = ""
	}
}

func (s *scanner) failf(format string, args ...any) { s.fail(fmt.Errorf(format, args...)) }

// take returns the next n bytes.
func (s *scanner) take(n int) string {
	if n > len(s.window) && !s.fill(n) {
		return ""
	}
	taken := s.window[:n]
	s.window = s.window[n:]
	s.position += int64(n)
	return taken
}

// fill makes the window hold at least n bytes, and reports whether it could.
func (s *scanner) fill(n int) bool {
	if !s.hasRoom(uint64(n)) {
		return false
	}
	room := min(s.size, maxHeaderBytes) - s.position
	chunk := make([]byte, min(int64(max(n, chunkBytes)), room))
	kept := copy(chunk, s.window)
	if _, err := io.ReadFull(s.source, chunk[kept:]); err != nil {
		s.failf("read the header: %w", err)
		return false
	}
	s.window = unsafe.String(&chunk[0], len(chunk)) // nothing writes to it again
	return true
}

// hasRoom fails unless the header can go on for n more bytes.
func (s *scanner) hasRoom(n uint64) bool {
	switch {
	case n > uint64(s.size-s.position):
		s.failf("the file is cut short or damaged: its header needs %d more bytes at byte %d, of %d",
			n, s.position, s.size)
	case n > uint64(maxHeaderBytes-s.position):
		s.failf("the header is over the limit of %d MiB", maxHeaderBytes>>20)
	}
	return s.err == nil
}

// unsigned returns the next number of some bytes, whose lowest comes first.
func (s *scanner) unsigned(bytes int) (n uint64) {
	taken := s.take(bytes)
	for i := range len(taken) {
		n |= uint64(taken[i]) << (8 * i)
	}
	return n
}

func (s *scanner) uint32() uint32 { return uint32(s.unsigned(4)) }
func (s *scanner) uint64() uint64 { return s.unsigned(8) }

// count returns the number of some things that follow, each of which takes at least some bytes.
func (s *scanner) count(things string, most, leastBytes int) int {
	n := s.uint64()
	if n > uint64(most) {
		s.failf("the header claims %d %s, but the limit is %d", n, things, most)
	}
	if !s.hasRoom(n * uint64(leastBytes)) {
		return 0
	}
	return int(n)
}

func (s *scanner) text() string { return s.take(s.count("bytes of text", maxHeaderBytes, 1)) }

func (s *scanner) name() string { return s.take(s.count("bytes in a name", maxNameBytes, 1)) }
