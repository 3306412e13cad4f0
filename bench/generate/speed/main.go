// Command speed is Skiff's side of bench/generate/run. It prints, as JSON, the
// tokens a second for a prompt and for generation, as llama-bench measures them:
// each from an empty cache, on arbitrary tokens, with no sampling.
//
//	speed [flags] CHECKPOINT
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/generate"
)

var (
	threads    = flag.Int("threads", 2, "the number of cores")
	precision  = flag.String("precision", "normal", "normal or low")
	prompt     = flag.Int("prompt", 512, "the tokens in the prompt; 0 skips it")
	generated  = flag.Int("generate", 128, "the tokens to generate; 0 skips them")
	depth      = flag.Int("depth", 0, "the tokens in the cache when generation starts")
	runs       = flag.Int("runs", 1, "how many times to measure")
	cpuProfile = flag.String("cpuprofile", "", "write a profile of the timed runs to this `file`")
	steps      = flag.Bool("steps", false, "print the time of each kind of step to standard error")
	text       = flag.String("perplexity", "", "print the perplexity of the text in this `file` instead")
	windows    = flag.Int("windows", 16, "how many pieces of the text the perplexity is over")
	bandwidth  = flag.Bool("bandwidth", false, "print the bytes a second that memory can be read at instead")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	runtime.GOMAXPROCS(*threads)
	level, err := device.ParsePrecision(*precision)
	check(err)
	options := []skiff.Option{skiff.WithThreads(*threads), skiff.WithPrecision(level)}
	var result any
	switch {
	case *bandwidth:
		result = readingSpeed(*threads)
	case flag.NArg() != 1:
		log.Fatal("usage: speed [flags] CHECKPOINT")
	case *text != "":
		result = perplexity(flag.Arg(0), *text, max(*windows, 1), options)
	default:
		result = speeds(flag.Arg(0), options)
	}
	check(json.NewEncoder(os.Stdout).Encode(result))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func speeds(folder string, options []skiff.Option) map[string][]float64 {
	config, err := engine.Configure(options)
	check(err)
	source, err := engine.FromPath(filepath.Join(folder, "config.json"))
	check(err)
	decoder, err := generate.Load(source, config)
	check(err)
	ids := make([]int64, max(*prompt, *depth+*generated, 1))
	for i := range ids {
		ids[i] = int64(i * 37 % 256)
	}
	feed := func(cache *generate.Cache, n int) {
		_, err := cache.Next(context.Background(), ids[:n])
		check(err)
	}
	reading := decoder.NewCache()
	writing := decoder.NewCache()
	feed(reading, max(*prompt, 1)) // to warm up
	feed(writing, max(*depth, 1))
	if *steps {
		prompts, tokens := tally{}, tally{}
		reading.Observe, writing.Observe = prompts.add, tokens.add
		defer tokens.print("a token", *runs**generated)
		defer prompts.print("a prompt", *runs)
	}
	if *cpuProfile != "" {
		file, err := os.Create(*cpuProfile)
		check(err)
		defer file.Close()
		check(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}
	rates := map[string][]float64{}
	for range *runs {
		if start := time.Now(); *prompt > 0 {
			ids[0] ^= 1 // so that the cache has none of it
			feed(reading, *prompt)
			rates["prompt"] = append(rates["prompt"], float64(*prompt)/time.Since(start).Seconds())
		}
	}
	ids[0] = 0
	for range *runs {
		if start := time.Now(); *generated > 0 {
			for n := range *generated {
				feed(writing, *depth+n+1)
			}
			rates["generation"] = append(rates["generation"], float64(*generated)/time.Since(start).Seconds())
		}
	}
	return rates
}
