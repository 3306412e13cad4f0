package tensorfile_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "inputs.npz")

	err = tensorfile.Write(path, &tensorfile.File{Tensors: []tensorfile.Named{
		{Name: "input_ids", Tensor: tensor.Of([]int64{101, 4937, 102}, 1, 3)},
		{Name: "scale", Tensor: tensor.Scalar[float32](0.5)},
	}})
	if err != nil {
		log.Fatal(err)
	}

	f, err := tensorfile.Read(path)
	if err != nil {
		log.Fatal(err)
	}
	for _, named := range f.Tensors {
		fmt.Println(named.Name, named.Tensor)
	}
	// Output:
	// input_ids int64[1, 3] [[ 101 4937  102]]
	// scale float32[] 0.5
}

func ExampleWriteRows() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "rows.npy")

	err = tensorfile.WriteRows(path, func(add func(*tensor.Tensor) error) error {
		for i := range int32(3) {
			if err := add(tensor.Of([]int32{i, i * i}, 1, 2)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}

	f, err := tensorfile.Read(path)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(f.Tensors[0].Tensor)
	// Output:
	// int32[3, 2]
	// [[0 0]
	//  [1 1]
	//  [2 4]]
}
