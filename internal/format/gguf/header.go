// Package gguf reads llama.cpp's files: metadata, a list of tensors, and then their data.
// They hold no program, so package models makes the graph, and package tokenizer the tokenizer.
package gguf

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/bits"
)

// These limits are many times what any published file needs.
const (
	maxHeaderBytes = 128 << 20
	maxKeys        = 1 << 16
	maxElements    = 1 << 24 // in all the arrays of one file
	maxTensors     = 1 << 16 // in all the files of one model
	maxNameBytes   = 1 << 10 // of a key or a tensor
	maxAlignment   = 1 << 30
)

const (
	magic          = "GGUF"
	usualAlignment = 32
)

// Is reports whether a file starts as a GGUF file does.
func Is(head []byte) bool { return bytes.HasPrefix(head, []byte(magic)) }

// Header is all that comes before the data of the tensors.
type Header struct {
	Version  int
	Metadata Metadata
	Tensors  []*Tensor
}

// unsupported is a sound file that cannot be used here.
type unsupported string

func (u unsupported) Error() string   { return string(u) }
func (unsupported) Is(err error) bool { return err == errors.ErrUnsupported }

// ReadHeader reads the start of a file of some size, and checks that its tensors fit in the rest.
func ReadHeader(file io.Reader, size int64) (*Header, error) {
	s := &scanner{source: file, size: size}
	h := &Header{Version: s.version()}
	tensors := s.count("tensors", maxTensors, leastTensorBytes)
	keys := s.count("keys", maxKeys, leastKeyBytes)
	h.Metadata = s.metadata(keys)
	h.Tensors = s.tensors(tensors)
	if s.err != nil {
		return nil, s.err
	}
	alignment, err := h.alignment()
	if err != nil {
		return nil, err
	}
	dataStart := (s.position + alignment - 1) / alignment * alignment
	if err := placeTensors(h.Tensors, dataStart, size, alignment); err != nil {
		return nil, err
	}
	return h, nil
}

func (s *scanner) version() int {
	if s.take(len(magic)) != magic {
		s.fail(errors.New("not a GGUF file"))
	}
	version := s.uint32()
	switch swapped := bits.ReverseBytes32(version); {
	case version == 2 || version == 3:
	case version == 1:
		s.fail(unsupported("GGUF version 1 is not supported: convert the model again"))
	case swapped >= 1 && swapped <= 3:
		s.fail(unsupported("a big-endian GGUF file is not supported: use the little-endian one"))
	default:
		s.fail(unsupported(fmt.Sprintf("GGUF version %d is not supported: want 2 or 3", version)))
	}
	return int(version)
}

func (h *Header) alignment() (int64, error) {
	var stated struct {
		Alignment *int `gguf:"general.alignment"`
	}
	if err := h.Metadata.Decode(&stated); err != nil {
		return 0, err
	}
	alignment := *cmp.Or(stated.Alignment, new(usualAlignment))
	if alignment < 1 || alignment > maxAlignment || alignment&(alignment-1) != 0 {
		return 0, fmt.Errorf("general.alignment is %d, want a power of two up to %d", alignment, maxAlignment)
	}
	return int64(alignment), nil
}
