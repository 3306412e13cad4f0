package task_test

import (
	"context"
	"fmt"
	"log"

	"github.com/skiff/skiff/task"
)

func ExampleGenerator() {
	ctx := context.Background()
	generator, err := task.NewGenerator(ctx, "")
	if err != nil {
		log.Fatal(err)
	}
	defer generator.Close()
	chat := generator.NewChat()
	for token, err := range chat.Say(ctx, "Why is the sky blue?", task.Sampling{MaxTokens: 100}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(token.Text)
	}
}
