//go:build linux

// Command scale measures the time and the peak memory of the skiff command on large inputs. Each input has
// three sizes: the least, which shows the cost of loading the model, the usual, and ten times the usual.
//
//	CGO_ENABLED=0 go build ./cmd/skiff
//	go run ./bench/scale -skiff ./skiff -speech .cache/speech/speech-600.wav
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
	"syscall"
	"time"
)

var (
	skiff  = flag.String("skiff", "skiff", "the command")
	speech = flag.String("speech", ".cache/speech/speech-600.wav", "a recording, as bench/speech/run makes")
	only   = flag.String("only", "", "measure only the inputs whose name has this word")
)

// input is something that grows.
type input struct {
	name  string
	usual int
	// run has the command take an input of some size, and returns its process when that has ended.
	run func(size int) (*os.ProcessState, error)
}

var inputs = []input{
	{"a prompt, in words", 400, answerPrompt},
	{"a recording, in seconds", 60, transcribeRecording},
	{"a table, in rows", 1000, embedTable},
	{"a schema, in properties", 50, followSchema},
	{"streams at once", 8, serveStreams},
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	fmt.Println("| input | size | time, s | CPU time, s | peak memory, MiB |")
	fmt.Println("| --- | ---: | ---: | ---: | ---: |")
	for _, in := range inputs {
		if !strings.Contains(in.name, *only) {
			continue
		}
		for _, size := range []int{1, in.usual, 10 * in.usual} {
			begun := time.Now()
			process, err := in.run(size)
			if err != nil {
				log.Fatalf("%s, at %d: %v", in.name, size, err)
			}
			took := time.Since(begun)
			cpu := process.UserTime() + process.SystemTime()
			peakKiB := process.SysUsage().(*syscall.Rusage).Maxrss
			fmt.Printf("| %s | %d | %.1f | %.1f | %d |\n", in.name, size, took.Seconds(), cpu.Seconds(), peakKiB>>10)
		}
	}
}
