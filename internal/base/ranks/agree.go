package ranks

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

// Barrier returns once every rank has called it.
func Barrier(g Group) error { return g.SumFloat64([]float64{0}) }

// Gather returns each rank's numbers, of which all must have as many.
func Gather(g Group, own ...float64) ([][]float64, error) {
	all := make([]float64, g.Count()*len(own))
	copy(all[g.Rank()*len(own):], own)
	if err := g.SumFloat64(all); err != nil {
		return nil, err
	}
	return slices.Collect(slices.Chunk(all, len(own))), nil
}

// Share returns the data of one rank, whose length the others need not know.
func Share(g Group, from int, data []byte) ([]byte, error) {
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(data)))
	if err := g.Broadcast(from, length); err != nil {
		return nil, err
	}
	if g.Rank() != from {
		data = make([]byte, binary.LittleEndian.Uint64(length))
	}
	return data, g.Broadcast(from, data)
}

// Agree returns nil if no rank has an error. If any has, all get that of the first, so that all take
// the same path. errors.Is still finds a context's errors in it, fs.ErrNotExist, and any of kinds.
func Agree(g Group, own error, kinds ...error) error {
	if g.Count() == 1 {
		return own
	}
	kinds = append([]error{context.Canceled, context.DeadlineExceeded, fs.ErrNotExist}, kinds...)
	// The first number says whether there is an error, and each other whether it is of a kind.
	flags := make([]float64, 1+len(kinds))
	var message string
	if own != nil {
		flags[0] = 1
		message = own.Error()
	}
	for i, kind := range kinds {
		if errors.Is(own, kind) {
			flags[1+i] = 1
		}
	}
	all, err := Gather(g, flags...)
	if err != nil {
		return err
	}
	first := slices.IndexFunc(all, func(flags []float64) bool { return flags[0] != 0 })
	if first < 0 {
		return nil
	}
	text, err := Share(g, first, []byte(message))
	if err != nil {
		return err
	}
	agreed := &rankError{rank: first, message: string(text)}
	if first == g.Rank() {
		agreed.causes = append(agreed.causes, own)
	}
	for i, kind := range kinds {
		if all[first][1+i] != 0 {
			agreed.causes = append(agreed.causes, kind)
		}
	}
	return agreed
}

type rankError struct {
	rank    int
	message string
	causes  []error
}

func (e *rankError) Error() string   { return fmt.Sprintf("rank %d: %s", e.rank, e.message) }
func (e *rankError) Unwrap() []error { return e.causes }
