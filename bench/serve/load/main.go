// Command load measures the server's throughput, and checks it under overload and on
// SIGTERM. bench/serve/run builds it, and runs it from the repository's root.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"runtime"
	"slices"
	"time"
)

var (
	skiff    = flag.String("skiff", "skiff", "the command")
	python   = flag.String("python", "python", "an interpreter with the packages of requirements.txt")
	clients  = flag.Int("clients", 32, "how many clients ask at once")
	rounds   = flag.Int("rounds", 3, "how many turns each has")
	turn     = flag.Duration("turn", 8*time.Second, "how long a turn is")
	overload = flag.Duration("overload", 2*time.Minute, "how long the overload lasts")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	w, err := newWorkload(context.Background())
	must(err)
	capacity := compare(w)
	flood(w, 10*capacity)
	drain(w)
}

func must(err error) {
	if err != nil {
		stopRunning()
		log.Fatal(err)
	}
}

// compare prints each contestant's texts a second, and returns those of Skiff's server.
func compare(w *workload) float64 {
	served := func(start func() *server) func() float64 {
		return func() float64 {
			s := start()
			defer s.stop()
			w.closedLoop(s, *turn/4)
			return w.closedLoop(s, *turn)
		}
	}
	cores := runtime.GOMAXPROCS(0)
	oneProcess := func() *server { return w.startPeer(1, cores) }
	processPerCore := func() *server { return w.startPeer(cores, 1) }
	contestants := []struct {
		name  string
		run   func() float64
		rates []float64
	}{
		{name: "`task.Embedder`, all the texts in one call", run: func() float64 { return w.library(*turn) }},
		{name: "`skiff serve`", run: served(w.startSkiff)},
		{name: "ONNX Runtime and FastAPI, one process on all cores", run: served(oneProcess)},
		{name: "ONNX Runtime and FastAPI, a process for each core", run: served(processPerCore)},
	}
	for range *rounds {
		for i := range contestants {
			contestants[i].rates = append(contestants[i].rates, contestants[i].run())
		}
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(contestants[i].rates))[*rounds/2] }
	fmt.Printf("| %d clients | texts a second | of the library's |\n| --- | ---: | ---: |\n", *clients)
	for i, c := range contestants {
		fmt.Printf("| %s | %.0f | %.0f%% |\n", c.name, median(i), 100*median(i)/median(0))
	}
	return median(1)
}
