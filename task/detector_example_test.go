package task_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/skiff/skiff/task"
)

func ExampleDetector() {
	file, err := os.ReadFile("street.jpg")
	if err != nil {
		log.Fatal(err)
	}
	photo, err := task.DecodeImage(file)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	detector, err := task.NewDetector(ctx, "")
	if err != nil {
		log.Fatal(err)
	}
	defer detector.Close()
	strict, err := detector.With(task.DetectOptions{Threshold: new(0.9)})
	if err != nil {
		log.Fatal(err)
	}
	objects, err := strict.Detect(ctx, photo)
	if err != nil {
		log.Fatal(err)
	}
	for _, object := range objects {
		fmt.Println(object.Label, object.Score, object.Box.Rectangle())
	}
}
