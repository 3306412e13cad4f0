// Command steps times the steps of fine-tuning for bench/tuning/run, on the job in a file of JSON.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/trainable"
	"github.com/skiff/skiff/internal/tuning"
)

type request struct {
	Job, Model     string
	Batch, Threads int
	// Rows have the ids of a text; of a query and its positive; or of a prompt and its answer.
	Rows [][][]int64
}

type report struct {
	Seconds []float64 `json:"seconds"`
	// Batches has the rows of each step.
	Batches [][]int `json:"batches"`
}

var tunings = map[string]format.Tuning{
	"classifier": {Job: format.Classifying, Labels: []string{"a", "b", "c", "d"}},
	"embedder":   {Job: format.Embedding},
	"chat":       {Job: format.Answering, LoRA: &format.LoRA{Rank: 8, Alpha: 16}},
}

func main() {
	log.SetFlags(0)
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	flag.Parse()
	if *profile != "" {
		check(pprof.StartCPUProfile(sure(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	var r request
	check(json.Unmarshal(sure(os.ReadFile(flag.Arg(0))), &r))
	check(json.NewEncoder(os.Stdout).Encode(r.time(context.Background())))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func sure[T any](value T, err error) T {
	check(err)
	return value
}

func (r request) time(ctx context.Context) (result report) {
	site := sure(new(locate.Finder).Find("hf:" + r.Model))
	options := []skiff.Option{skiff.WithThreads(r.Threads)}
	learner := sure(tuning.Open(sure(site.Checkpoint(ctx)), tunings[r.Job], options))
	defer learner.Close()
	var rows []tuning.Row
	for i := range r.Rows {
		rows = append(rows, r.row(i))
	}
	if r.Job == "embedder" {
		check(learner.Embed(tuning.Head{Pooling: []string{"mean"}}, rows))
	}
	run := sure(learner.Start(learner.Complete(tuning.Plan{Epochs: 1, Batch: r.Batch}, rows), rows))
	for step := range run.Steps() {
		begun := time.Now()
		sure(run.Step(ctx))
		result.Seconds = append(result.Seconds, time.Since(begun).Seconds())
		places := generic.Map(run.Batch(step), func(row tuning.Row) int { return row.Keys[0] })
		result.Batches = append(result.Batches, places)
	}
	return result
}

// row has its place for its first key.
func (r request) row(i int) tuning.Row {
	texts, row := r.Rows[i], tuning.Row{Keys: []int{i, len(r.Rows) + i}}
	switch r.Job {
	case "classifier":
		row.Texts = []trainable.Text{{IDs: texts[0], Labels: []int64{texts[0][0] % 4}}}
	case "embedder":
		row.Texts = []trainable.Text{{IDs: texts[0]}, {IDs: texts[1]}}
	default:
		ids := slices.Concat(texts...)
		text := trainable.Text{IDs: ids[:len(ids)-1], Labels: texts[1]}
		for at := range texts[1] {
			text.Wanted = append(text.Wanted, len(texts[0])-1+at)
		}
		row.Texts = []trainable.Text{text}
	}
	return row
}
