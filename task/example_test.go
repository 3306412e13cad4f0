package task_test

import (
	"context"
	"fmt"
	"log"

	"github.com/skiff/skiff/task"
)

// The default model is downloaded on first use.
func Example() {
	ctx := context.Background()
	embedder, err := task.NewEmbedder(ctx, "")
	if err != nil {
		log.Fatal(err)
	}
	defer embedder.Close()
	vectors, err := embedder.Embed(ctx, []string{"a cat sleeps", "a kitten naps"})
	if err != nil {
		log.Fatal(err)
	}
	var cosine float32 // this model's vectors have unit length
	for i, x := range vectors[0] {
		cosine += x * vectors[1][i]
	}
	fmt.Printf("%.2f\n", cosine)
}
