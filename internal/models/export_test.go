package models

import (
	"hash/crc32"
	"math/rand/v2"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Seeded returns the model of a config, with weights that depend only on their names.
func Seeded(config string) *format.Model {
	open := func(string) layers.Weights { return seeded{made: map[string]value{}} }
	return build(parseSettings([]byte(config)), format.Use{}, open)
}

type seeded struct {
	imagined
	made map[string]value
}

func (s seeded) Get(name string, dims []int) value {
	if s.made[name] == nil {
		random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(name))), 0))
		values := make([]float64, graph.Size(dims))
		for i := range values {
			values[i] = random.NormFloat64() / 2
		}
		s.made[name] = ops.Filled(tensor.Float32, values, dims...)
	}
	return s.made[name]
}

// Types returns the model_type of each architecture.
func Types() []string { return modelTypes() }
