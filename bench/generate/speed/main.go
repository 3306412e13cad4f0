// Command speed is Skiff's side of bench/generate/run. It prints one measure of a model, as JSON.
//
//	speed [flags] MEASURE MODEL
//
// The measures are listed in measures.go.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"runtime"
	"runtime/pprof"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/task"
)

var (
	threads    = flag.Int("threads", 2, "the number of cores")
	precision  = flag.String("precision", "normal", "normal or low")
	prompt     = flag.Int("prompt", 512, "the tokens in a prompt")
	generated  = flag.Int("generate", 128, "the tokens to generate")
	depth      = flag.Int("depth", 0, "the tokens in the cache when generation starts")
	streams    = flag.Int("streams", 16, "how many go through the server at once")
	cpuProfile = flag.String("cpuprofile", "", "write a profile of all but the loading to this `file`")
	steps      = flag.Bool("steps", false, "print the time of each kind of step to standard error")
	text       = flag.String("text", "", "the `file` that the perplexity is of")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	runtime.GOMAXPROCS(*threads)
	level, err := device.ParsePrecision(*precision)
	check(err)
	options := []skiff.Option{skiff.WithThreads(*threads), skiff.WithPrecision(level)}
	var result any
	switch name, model := flag.Arg(0), flag.Arg(1); {
	case name == "bandwidth":
		result = readingSpeed(*threads)
	case name == "perplexity":
		result = perplexity(model, *text, options)
	case measures[name] != nil:
		result = measure(measures[name], model, options)
	default:
		log.Fatal("usage: speed [flags] MEASURE MODEL")
	}
	check(json.NewEncoder(os.Stdout).Encode(result))
}

func measure(take func(*task.Generator) any, model string, options []skiff.Option) any {
	g, err := task.NewGenerator(context.Background(), model, task.WithModelOptions(options...))
	check(err)
	if *cpuProfile != "" {
		file, err := os.Create(*cpuProfile)
		check(err)
		defer file.Close()
		check(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}
	return take(g)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
