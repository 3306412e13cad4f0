// Command speed times the transcription of a file, without the loading of the model, for bench/speech.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/task"
)

var (
	threads    = flag.Int("threads", 2, "the number of cores")
	precision  = flag.String("precision", "normal", "normal or low")
	model      = flag.String("model", "", "a checkpoint of Whisper")
	cpuProfile = flag.String("cpuprofile", "", "write a profile of all but the loading to this `file`")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	runtime.GOMAXPROCS(*threads)
	level, err := device.ParsePrecision(*precision)
	check(err)
	options := task.WithModelOptions(skiff.WithThreads(*threads), skiff.WithPrecision(level))
	transcriber, err := task.NewTranscriber(context.Background(), *model, options)
	check(err)
	if *cpuProfile != "" {
		file, err := os.Create(*cpuProfile)
		check(err)
		defer file.Close()
		check(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}
	start := time.Now()
	text := transcribe(transcriber, flag.Arg(0))
	check(json.NewEncoder(os.Stdout).Encode(map[string]any{"text": text, "seconds": time.Since(start).Seconds()}))
}

func transcribe(transcriber *task.Transcriber, path string) string {
	file, err := os.Open(path)
	check(err)
	defer file.Close()
	sound, err := task.DecodeAudio(file)
	check(err)
	var text strings.Builder
	options := task.TranscribeOptions{Language: "en"}
	for segment, err := range transcriber.Transcribe(context.Background(), sound, options) {
		check(err)
		text.WriteString(segment.Text)
	}
	return text.String()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
