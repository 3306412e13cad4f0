package tensor_test

import (
	"fmt"
	"image"
	"image/color"
	"log"

	"github.com/skiff/skiff/tensor"
)

func Example() {
	data := []float32{1, 2, 3, 4, 5, 6}
	x := tensor.Of(data, 2, 3)
	data[0] = 0.5 // the tensor aliases the slice
	fmt.Println(x)
	fmt.Println(tensor.Data[float32](x.Slice(1, 2)))
	// Output:
	// float32[2, 3]
	// [[0.5   2   3]
	//  [  4   5   6]]
	// [4 5 6]
}

func ExampleShape_Strides() {
	strides := tensor.ShapeOf(2, 3, 4).Strides()
	fmt.Println(strides)
	fmt.Println(strides.Dot(tensor.ShapeOf(1, 2, 3)))
	// Output:
	// 12, 4, 1
	// 23
}

func ExamplePool() {
	var pool tensor.Pool
	for range 100 {
		x, err := tensor.Alloc(&pool, tensor.Meta{DType: tensor.Float32, Shape: tensor.ShapeOf(16, 16)})
		if err != nil {
			log.Fatal(err)
		}
		x.Release()
	}
	fmt.Printf("%+v\n", pool.Stats())
	// Output: {InUse:0 Peak:1024 Idle:1024 Allocations:100 Reuses:99}
}

func ExampleTensor_WithLoD() {
	words := tensor.Of([]string{"a", "cat", "sleeps", "tax", "law"}, 5)
	sentences, err := words.WithLoD(tensor.LoD{{0, 3, 5}})
	if err != nil {
		log.Fatal(err)
	}
	offsets := sentences.LoD()[0]
	fmt.Println(sentences.Slice(offsets[1], offsets[2]))
	// Output: string[2] ["tax" "law"]
}

func ExampleFromImage() {
	img := image.NewRGBA(image.Rect(0, 0, 2, 1))
	img.Set(0, 0, color.White)
	img.Set(1, 0, color.RGBA{R: 255, B: 51, A: 255})
	x, err := tensor.FromImage(img, tensor.Float32, tensor.NHWC, 3)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(x)
	// Output:
	// float32[1, 1, 2, 3]
	// [[[[  1   1   1]
	//    [  1   0 0.2]]]]
}
