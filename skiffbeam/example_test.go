package skiffbeam_test

import (
	"context"
	"fmt"
	"log"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"

	"github.com/skiff/skiff/skiffbeam"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register.Function1x2(toInputs)
	register.Function2x0(show)
}

func toInputs(pair []float32) (string, skiffbeam.Tensors) {
	return fmt.Sprint(pair), skiffbeam.Tensors{"x": tensor.Of(pair, 1, 2)}
}

func show(key string, outputs skiffbeam.Tensors) {
	fmt.Println(key, tensor.Data[float32](outputs["y"]))
}

func ExampleInfer() {
	p, s := beam.NewPipelineWithRoot()
	inputs := beam.ParDo(s, toInputs, beam.Create(s, []float32{0, 1}, []float32{1, 1}))
	beam.ParDo0(s, show, skiffbeam.Infer(s, skiffbeam.Config{Model: "../testdata/xor.onnx"}, inputs))
	if _, err := prism.Execute(context.Background(), p); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// [0 1] [1]
	// [1 1] [0]
}
