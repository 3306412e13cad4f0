package hub_test

import (
	"context"
	"fmt"
	"log"

	"github.com/skiff/skiff/hub"
)

func ExampleParseRef() {
	ref, err := hub.ParseRef("hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(ref.Repo, ref.File)
	// Output: Xenova/all-MiniLM-L6-v2 onnx/model.onnx
}

func ExampleClient_File() {
	client, err := hub.New(hub.WithProgress(func(p hub.Progress) {
		log.Printf("%s: %d of %d bytes", p.Ref.File, p.Done, p.Total)
	}))
	if err != nil {
		log.Fatal(err)
	}
	path, err := client.File(context.Background(), "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path)
}
