package skiffbeam

import (
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/skiff/skiff/tensor"
)

func TestCoderKeepsLayoutAndLoD(t *testing.T) {
	x, _ := tensor.Zeros(tensor.Int4, 3, 1, 1, 2).WithLayout(tensor.NHWC).WithLoD(tensor.LoD{{0, 1, 3}})
	encoded, _ := encodeTensors(Tensors{"x": x})
	if got, err := decodeTensors(encoded); err != nil || !reflect.DeepEqual(got["x"].Meta(), x.Meta()) {
		t.Errorf("got %v, %v", got, err)
	}
}

// The coder of commit 176d186 wrote this file. It is never written again, since runners store such bytes.
func TestCoderOpensVersion1(t *testing.T) {
	stored, err := os.ReadFile("testdata/version1.bin")
	if err != nil {
		t.Fatal(err)
	}
	got, err := decodeTensors(stored)
	if err != nil || len(got) != 4 {
		t.Fatalf("got %v, %v", got, err)
	}
	pixels := tensor.Of([]float32{1, -2, 0.5, 4, 5, 6}, 3, 1, 1, 2).WithLayout(tensor.NHWC)
	image, _ := pixels.WithLoD(tensor.LoD{{0, 1, 3}})
	numbers := Tensors{"image": image, "id": tensor.Scalar(int64(-1<<53 - 1)), "none": tensor.Zeros(tensor.Bool, 0, 2)}
	for name, want := range numbers {
		if !reflect.DeepEqual(got[name].Meta(), want.Meta()) || !slices.Equal(got[name].Bytes(), want.Bytes()) {
			t.Errorf("%s: got %v, want %v", name, got[name], want)
		}
	}
	if words := tensor.Data[string](got["words"]); !slices.Equal(words, []string{"naïve", ""}) {
		t.Errorf("words: got %q", words)
	}
}

func FuzzDecodeTensors(f *testing.F) {
	_, ts := rowsOf("1 2;3 4")
	seed, _ := encodeTensors(ts)
	f.Add(seed)
	f.Add(seed[:len(seed)-1])
	f.Fuzz(func(t *testing.T, data []byte) {
		if ts, err := decodeTensors(data); err == nil {
			if _, err := encodeTensors(ts); err != nil {
				t.Errorf("what was read cannot be written: %v", err)
			}
		}
	})
}
