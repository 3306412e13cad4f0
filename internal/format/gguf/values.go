package gguf

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// valueType is the number by which a file says what a value is.
type valueType uint32

const (
	typeUint8 valueType = iota
	typeInt8
	typeUint16
	typeInt16
	typeUint32
	typeInt32
	typeFloat32
	typeBool
	typeString
	typeArray
	typeUint64
	typeInt64
	typeFloat64
)

// valueBytes are those of a value, or for a string and an array the fewest that it can have.
var valueBytes = [...]int{
	typeUint8: 1, typeInt8: 1, typeUint16: 2, typeInt16: 2, typeUint32: 4, typeInt32: 4, typeFloat32: 4,
	typeBool: 1, typeString: 8, typeArray: 12, typeUint64: 8, typeInt64: 8, typeFloat64: 8,
}

// leastKeyBytes are the length of its name, its type and a value of one byte.
const leastKeyBytes = 8 + 4 + 1

func (s *scanner) metadata(keys int) Metadata {
	m := make(Metadata, keys)
	for i := 0; i < keys && s.err == nil; i++ {
		key := strings.Clone(s.name())
		if s.err != nil {
			break
		}
		if m[key] != nil {
			s.failf("it is there twice")
		}
		m[key] = s.value(s.valueType())
		if s.err != nil {
			s.err = fmt.Errorf("the key %.80q: %w", key, s.err)
		}
	}
	return m
}

func (s *scanner) valueType() valueType {
	t := valueType(s.uint32())
	if t > typeFloat64 {
		s.failf("%d is not a type of value", t)
		return typeUint8
	}
	return t
}

func (s *scanner) value(t valueType) any {
	switch t {
	case typeString:
		return strings.Clone(s.text()) // a slice would keep all of its chunk alive
	case typeBool:
		return s.bool()
	case typeFloat32:
		return asWritten(s.float(t))
	case typeFloat64:
		return s.float(t)
	case typeArray:
		return s.array()
	}
	return s.integer(t)
}

// asWritten returns the shortest decimal that rounds to a float32, so that a top-p of 0.9 stays that.
func asWritten(x float64) float64 {
	written, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', -1, 32), 64) // any float's text parses
	return written
}

func (s *scanner) bool() bool { return s.unsigned(1) != 0 }

func (s *scanner) float(t valueType) float64 {
	if t == typeFloat32 {
		return float64(math.Float32frombits(s.uint32()))
	}
	return math.Float64frombits(s.uint64())
}

// integer gives the largest int64 for a number past that, which no setting can be.
func (s *scanner) integer(t valueType) int64 {
	n := s.unsigned(valueBytes[t])
	switch t {
	case typeInt8:
		return int64(int8(n))
	case typeInt16:
		return int64(int16(n))
	case typeInt32:
		return int64(int32(n))
	case typeUint64:
		return int64(min(n, math.MaxInt64))
	}
	return int64(n)
}

func (s *scanner) array() any {
	t := s.valueType()
	n := s.count("elements", maxElements, valueBytes[t])
	s.elements += n
	if s.elements > maxElements {
		s.failf("the arrays are over the limit of %d elements in all", maxElements)
		return nil
	}
	switch t {
	case typeArray:
		s.fail(unsupported("an array of arrays is not supported"))
		return nil
	case typeUint8, typeInt8:
		return []byte(s.take(n))
	case typeString:
		return readList(s, n, s.text)
	case typeBool:
		return readList(s, n, s.bool)
	case typeFloat32, typeFloat64:
		return readList(s, n, func() float64 { return s.float(t) })
	}
	return readList(s, n, func() int64 { return s.integer(t) })
}

func readList[T any](s *scanner, n int, next func() T) []T {
	list := make([]T, n)
	for i := 0; i < n && s.err == nil; i++ {
		list[i] = next()
	}
	return list
}
