// Command embed is the least program that embeds a text. The tests look at what it links.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/skiff/skiff/task"
)

func main() {
	ctx := context.Background()
	embedder, err := task.NewEmbedder(ctx, "")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(embedder.Embed(ctx, []string{"a cat sleeps"}))
}
