// Command soak overloads one server of an embedder, a generator and Whisper, under a cap on its memory, with clients
// that stall and leave. It then sends SIGTERM while the load goes on. It fails unless each request got a 429, or the
// answer that the idle server gave. It needs Linux.
//
//	CGO_ENABLED=0 go build ./cmd/skiff
//	go run ./bench/serve/soak -skiff ./skiff -speech .cache/speech/speech-600.wav
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/skiff/skiff/bench/internal/launch"
	"github.com/skiff/skiff/bench/internal/wav"
)

var (
	skiff    = flag.String("skiff", "skiff", "the command")
	speech   = flag.String("speech", ".cache/speech/speech-600.wav", "a recording, as bench/speech/run makes")
	capBytes = flag.Int64("cap", 2_500_000_000, "the server's limit on address space, in bytes; 0 is none")
	overload = flag.Float64("overload", 10, "how many times the server's capacity to send")
	length   = flag.Duration("length", 2*time.Minute, "how long the overload lasts")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	recording, err := wav.Read(*speech)
	if err != nil {
		return err
	}
	server, err := startServer()
	if err != nil {
		return err
	}
	jobs := []*job{embeddings(), chats(), transcriptions(recording)}
	for _, j := range jobs {
		if err := j.calibrate(server.URL); err != nil {
			return errors.Join(err, server.Stop())
		}
	}

	f := startFlood(server.URL, jobs)
	const samples = 12
	var resident []int
	for range samples {
		time.Sleep(*length / samples)
		resident = append(resident, server.MemoryMiB("VmRSS"))
	}
	peak := server.MemoryMiB("VmHWM")
	f.signalled.Store(true)
	exit := server.Stop()
	f.clients.Wait()

	fmt.Printf("Resident MiB at even steps: %v. The peak was %d.\n\n", resident, peak)
	return errors.Join(exit, f.report(jobs))
}

func startServer() (*launch.Server, error) {
	commandLine := []string{
		*skiff, "serve",
		"minilm=hf:sentence-transformers/all-MiniLM-L6-v2",
		"chat=hf:HuggingFaceTB/SmolLM2-135M-Instruct",
		"whisper=hf:openai/whisper-tiny",
	}
	if *capBytes > 0 {
		withCap := fmt.Sprintf(`ulimit -v %d && exec "$0" "$@"`, *capBytes>>10)
		commandLine = append([]string{"sh", "-c", withCap}, commandLine...)
	}
	return launch.Serve(commandLine...)
}
