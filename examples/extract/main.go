// Extract pulls a typed record out of an email on standard input:
//
//	go run ./examples/extract < examples/extract/email.txt
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/skiff/skiff/task"
)

type order struct {
	Customer string `json:"customer"`
	Product  string `json:"product"`
	Quantity int    `json:"quantity"`
}

func main() {
	ctx := context.Background()
	email, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	generator, err := task.NewGenerator(ctx, "")
	if err != nil {
		log.Fatal(err)
	}
	messages := []task.Message{
		{Role: "system", Content: "Find the order in the user's email."},
		{Role: "user", Content: string(email)},
	}
	found, err := task.Extract[order](ctx, generator, messages, task.Sampling{MaxTokens: 200})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", found)
}
