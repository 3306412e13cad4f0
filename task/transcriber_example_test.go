package task_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/skiff/skiff/task"
)

func ExampleTranscriber() {
	ctx := context.Background()
	transcriber, err := task.NewTranscriber(ctx, "hf:openai/whisper-base")
	if err != nil {
		log.Fatal(err)
	}
	defer transcriber.Close()
	file, err := os.Open("talk.mp3")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	sound, err := task.DecodeAudio(file)
	if err != nil {
		log.Fatal(err)
	}
	for segment, err := range transcriber.Transcribe(ctx, sound, task.TranscribeOptions{}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(segment.Start, segment.End, segment.Text)
	}
}
