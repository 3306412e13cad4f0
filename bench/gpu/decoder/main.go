// Command decoder is Skiff's side of the kit's language models. Like transformers' generate, it works on token ids.
//
//	decoder logits DEVICE MODEL IDS.npy LENGTH... OUT.npy
//	decoder speed DEVICE MODEL IDS.npy TOKENS ROUNDS
//
// The first saves the logits that follow each LENGTH of the ids. The second continues the ids greedily, and prints
// the times of each round, and then those of the steps.
package main

import (
	"context"
	"log"
	"os"
	"strconv"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	_ "github.com/skiff/skiff/gpu"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

const usage = `usage: decoder logits DEVICE MODEL IDS.npy LENGTH... OUT.npy
       decoder speed DEVICE MODEL IDS.npy TOKENS ROUNDS`

func main() {
	log.SetFlags(0)
	if len(os.Args) < 7 {
		log.Fatal(usage)
	}
	verb, place, model, idsPath, rest := os.Args[1], os.Args[2], os.Args[3], os.Args[4], os.Args[5:]
	ids := tensor.Data[int64](must(tensorfile.Read(idsPath)).Tensors[0].Tensor)
	switch verb {
	case "logits":
		last := len(rest) - 1
		saveLogits(load(place, model), ids, generic.Map(rest[:last], number), rest[last])
	case "speed":
		printSpeed(load(place, model), ids, number(rest[0]), number(rest[1]))
	default:
		log.Fatal(usage)
	}
}

func load(place, model string) *generate.Decoder {
	options := []skiff.Option{skiff.WithDevice(must(device.ParsePlace(place)))}
	config := must(engine.Configure(options))
	return must(generate.Load(must(engine.FromPath(model)), config))
}

// saveLogits keeps the cache from one length to the next, so a length that adds one token is a step of generation.
func saveLogits(d *generate.Decoder, ids []int64, lengths []int, path string) {
	var all []float32
	for _, length := range lengths {
		all = append(all, must(d.Logits(context.Background(), ids[:length]))...)
	}
	logits := tensor.Of(all, len(lengths), len(all)/len(lengths))
	check(tensorfile.Write(path, &tensorfile.File{Tensors: []tensorfile.Named{{Name: "logits", Tensor: logits}}}))
}

func number(text string) int { return must(strconv.Atoi(text)) }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
