package paddlefile

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Package paddle tests whole programs.

const (
	pair = "\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00" + pairRest
	// pairWithLoD has one level, of the offsets 0 and 2.
	pairWithLoD = "\x00\x00\x00\x00" + "\x01\x00\x00\x00\x00\x00\x00\x00" + "\x10\x00\x00\x00\x00\x00\x00\x00" +
		"\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00" + pairRest
	pairRest = "\x00\x00\x00\x00" + "\x04\x00\x00\x00" + "\x08\x05\x10\x02" + "\x00\x00\x80\x3f\x00\x00\x00\x40"

	// packed is a block with an operator "o", whose attribute "a" is the packed list 1, 2.
	packed     = "\x0a\x14\x08\x00\x10\x00" + "\x22\x0e\x1a\x01o" + "\x22\x09\x0a\x01a\x10\x03\x32\x02\x01\x02"
	attributed = `{"base_code":{"magic":"pir"},"program":{"regions":[{"blocks":[{"ops":[{"#":"1.o","A":[
		{"N":"a","AT":{"#":"0.a_array","D":[{"#":"0.a_i32","D":1},{"#":"0.a_i64","D":2}]}}]}]}]}]}}`
)

func TestRecord(t *testing.T) {
	for _, data := range []string{pair, pairWithLoD} {
		size := int64(len(data))
		got, err := ReadRecord(bytes.NewReader([]byte(data)), size, 0)
		if want := (Record{tensor.Float32, []int{2}, size - 8, size}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
		for cut := range size {
			if _, err := ReadRecord(bytes.NewReader([]byte(data[:cut])), cut, 0); !errors.Is(err, ErrTruncated) {
				t.Errorf("with %d bytes, got %v", cut, err)
			}
		}
	}
}

func TestLists(t *testing.T) {
	for _, data := range []string{packed, attributed} {
		p, err := ReadProgram(bytes.NewReader([]byte(data)), int64(len(data)), 1<<20)
		if err != nil {
			t.Fatal(err)
		}
		if op := p.Main.Ops[0]; op.Type != "o" || !reflect.DeepEqual(op.Attrs["a"], []int{1, 2}) {
			t.Errorf("got %+v", op)
		}
	}
}

func noPanic(t *testing.T, err error) {
	if fault, ok := errors.AsType[*graph.PanicError](err); ok {
		t.Fatalf("%v\n%s", err, fault.Stack)
	}
}

func fuzzProgram(f *testing.F, seed string) {
	f.Add([]byte(seed))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := ReadProgram(bytes.NewReader(data), int64(len(data)), 1<<24)
		noPanic(t, err)
	})
}

func FuzzLegacy(f *testing.F) { fuzzProgram(f, packed) }

func FuzzPIR(f *testing.F) { fuzzProgram(f, attributed) }

func FuzzRecord(f *testing.F) {
	f.Add([]byte(pairWithLoD))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := ReadRecord(bytes.NewReader(data), int64(len(data)), 0)
		noPanic(t, err)
		if err == nil && (r.Start < 0 || r.End < r.Start || r.End > int64(len(data))) {
			t.Fatalf("%+v is outside the %d bytes", r, len(data))
		}
	})
}
