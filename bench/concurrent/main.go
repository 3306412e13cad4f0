// Command concurrent is Skiff's side of bench/run --concurrent. It prints, as
// JSON, the runs a second of one goroutine and of two on one single-threaded
// model, for each round.
//
//	concurrent MODEL INPUTS.npz ROUNDS
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

const turn = 500 * time.Millisecond

type tensors = map[string]*tensor.Tensor

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: concurrent MODEL INPUTS.npz ROUNDS")
	}
	if err := compare(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func compare(modelPath, inputsPath, roundsText string) error {
	rounds, err := strconv.Atoi(roundsText)
	if err != nil {
		return err
	}
	file, err := tensorfile.Read(inputsPath)
	if err != nil {
		return err
	}
	inputs := tensors{}
	for _, named := range file.Tensors {
		inputs[named.Name] = named.Tensor
	}
	model, err := skiff.Load(modelPath, skiff.WithThreads(1))
	if err != nil {
		return err
	}
	defer model.Close()
	want, err := model.Run(context.Background(), inputs)
	if err != nil {
		return err
	}
	rates := map[int][]float64{}
	for i := range 2 * rounds {
		goroutines := 1 + (i+1)/2%2 // 1, 2, 2, 1, ... cancels a steady drift
		rate, err := throughput(model, inputs, want, goroutines)
		if err != nil {
			return err
		}
		rates[goroutines] = append(rates[goroutines], rate)
	}
	return json.NewEncoder(os.Stdout).Encode(map[string][]float64{"one": rates[1], "two": rates[2]})
}

func throughput(model *skiff.Model, inputs, want tensors, goroutines int) (float64, error) {
	rates := make([]float64, goroutines)
	errs := make([]error, goroutines)
	var wg sync.WaitGroup
	for i := range goroutines {
		wg.Go(func() { rates[i], errs[i] = repeat(model, inputs, want) })
	}
	wg.Wait()
	var total float64
	for _, rate := range rates {
		total += rate
	}
	return total, errors.Join(errs...)
}

// repeat returns one goroutine's runs a second, after one that warms it up.
func repeat(model *skiff.Model, inputs, want tensors) (float64, error) {
	ctx := context.Background()
	outputs, err := model.Run(ctx, inputs)
	if err != nil {
		return 0, err
	}
	runs := 0
	start := time.Now()
	for ; time.Since(start) < turn; runs++ {
		if err := model.RunInto(ctx, inputs, outputs); err != nil {
			return 0, err
		}
	}
	rate := float64(runs) / time.Since(start).Seconds()
	for name, t := range outputs {
		if !bytes.Equal(t.Bytes(), want[name].Bytes()) {
			return 0, fmt.Errorf("output %q differs between runs", name)
		}
	}
	return rate, nil
}
