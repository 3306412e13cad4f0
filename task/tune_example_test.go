package task_test

import (
	"context"
	"fmt"
	"log"

	"github.com/skiff/skiff/task"
)

func ExampleTune() {
	ctx := context.Background()
	examples := []task.Example{
		{Text: "I was charged twice this month.", Label: "billing"},
		{Text: "My parcel has not arrived.", Label: "delivery"},
		// and some dozens more
	}
	if _, err := task.Tune(ctx, task.Tuning{Examples: examples, Folder: "router"}); err != nil {
		log.Fatal(err)
	}
	classifier, err := task.NewTextClassifier(ctx, "router")
	if err != nil {
		log.Fatal(err)
	}
	defer classifier.Close()
	labels, err := classifier.Classify(ctx, []string{"Where is my order?"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(labels[0][0].Name)
}
