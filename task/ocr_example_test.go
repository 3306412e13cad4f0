package task_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/skiff/skiff/task"
)

func ExampleOCR() {
	file, err := os.ReadFile("receipt.jpg")
	if err != nil {
		log.Fatal(err)
	}
	page, err := task.DecodeImage(file)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	reader, err := task.NewOCR(ctx, task.OCRModels{})
	if err != nil {
		log.Fatal(err)
	}
	defer reader.Close()
	lines, err := reader.Read(ctx, page)
	if err != nil {
		log.Fatal(err)
	}
	for _, line := range lines {
		fmt.Println(line.Text, line.Score, line.Box)
	}
}

func ExampleDecodePages() {
	file, err := os.ReadFile("scan.tif")
	if err != nil {
		log.Fatal(err)
	}
	for page, err := range task.DecodePages(file) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(page.Bounds().Size())
	}
}
