// Command speed times an encoder-decoder on the jobs that it reads as JSON, for bench/seq2seq.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/task"
)

var (
	threads    = flag.Int("threads", 2, "the number of cores")
	precision  = flag.String("precision", "normal", "normal or low")
	runs       = flag.Int("runs", 5, "how often to time each job")
	cpuProfile = flag.String("cpuprofile", "", "write a profile of all but the loading to this `file`")
)

// job is some prompts that are answered at once, each with exactly so many tokens.
type job struct {
	Prompts       []string
	Tokens, Beams int
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	runtime.GOMAXPROCS(*threads)
	var jobs []job
	check(json.NewDecoder(os.Stdin).Decode(&jobs))
	level, err := device.ParsePrecision(*precision)
	check(err)
	options := task.WithModelOptions(skiff.WithThreads(*threads), skiff.WithPrecision(level))
	g, err := task.NewGenerator(context.Background(), flag.Arg(0), options)
	check(err)
	if *cpuProfile != "" {
		file, err := os.Create(*cpuProfile)
		check(err)
		defer file.Close()
		check(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}
	seconds := make([][]float64, len(jobs))
	for i, j := range jobs {
		for range *runs {
			start := time.Now()
			check(j.run(g))
			seconds[i] = append(seconds[i], time.Since(start).Seconds())
		}
	}
	check(json.NewEncoder(os.Stdout).Encode(seconds))
}

func (j job) run(g *task.Generator) error {
	var texts errgroup.Group
	for _, prompt := range j.Prompts {
		texts.Go(func() error { return j.answer(g, prompt) })
	}
	return texts.Wait()
}

func (j job) answer(g *task.Generator, prompt string) error {
	sampling := task.Sampling{MinTokens: j.Tokens, MaxTokens: j.Tokens, Beams: j.Beams, LengthPenalty: 1}
	generated := 0
	for _, err := range g.Generate(context.Background(), prompt, sampling) {
		if err != nil {
			return err
		}
		generated++
	}
	if generated != j.Tokens {
		return fmt.Errorf("got %d tokens, want %d", generated, j.Tokens)
	}
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
