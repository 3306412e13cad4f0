// Command embed is Skiff's side of bench/run --embed. It embeds a JSON array of
// texts with the default model, and prints the vectors and the time of each run
// after the first.
//
//	embed TEXTS.json THREADS RUNS
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"runtime"
	"strconv"
	"time"

	"github.com/skiff/skiff/task"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: embed TEXTS.json THREADS RUNS")
	}
	threads, badThreads := strconv.Atoi(os.Args[2])
	runs, badRuns := strconv.Atoi(os.Args[3])
	data, unread := os.ReadFile(os.Args[1])
	if err := errors.Join(badThreads, badRuns, unread); err != nil {
		log.Fatal(err)
	}
	runtime.GOMAXPROCS(threads)
	if err := embed(data, runs); err != nil {
		log.Fatal(err)
	}
}

func embed(data []byte, runs int) error {
	var texts []string
	if err := json.Unmarshal(data, &texts); err != nil {
		return err
	}
	ctx := context.Background()
	embedder, err := task.NewEmbedder(ctx, "")
	if err != nil {
		return err
	}
	defer embedder.Close()
	var vectors [][]float32
	var times []float64
	for range 1 + runs {
		start := time.Now()
		vectors, err = embedder.Embed(ctx, texts)
		if err != nil {
			return err
		}
		times = append(times, time.Since(start).Seconds()*1e3)
	}
	return json.NewEncoder(os.Stdout).Encode(map[string]any{"vectors": vectors, "ms": times[1:]})
}
