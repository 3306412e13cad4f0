package models

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
)

// savedAdapter is one that PEFT or Skiff has trained.
type savedAdapter struct {
	config  checkpoint.AdapterConfig
	tensors *checkpoint.Tensors
	base    string // the prefix that its names may have, and a module's lack
	used    map[string]bool
}

func openAdapter(folder *format.Folder, base string) *savedAdapter {
	config, tensors, err := checkpoint.OpenAdapter(folder)
	graph.Check(err)
	return &savedAdapter{config: config, tensors: tensors, base: base, used: map[string]bool{}}
}

// find returns the adapter's name for a weight, or "".
func (a *savedAdapter) find(name string) string {
	for _, candidate := range []string{a.base + "." + name, name} {
		if a.tensors.Has(candidate) {
			return candidate
		}
	}
	return ""
}

func (a *savedAdapter) get(name string, dims ...int) value {
	own := a.find(name)
	if own == "" {
		graph.Failf("the adapter has no weight %q", name)
	}
	if found := a.tensors.Dims(own); !slices.Equal(found, dims) {
		graph.Failf("the adapter's %q is %s, but this model needs %s: was it trained on another?",
			own, graph.FormatDims(found), graph.FormatDims(dims))
	}
	a.used[own] = true
	return a.tensors.Get(own, dims)
}

func (a *savedAdapter) LowRank(layer layers.LinearLayer) *layers.LowRank {
	own := a.find(layer.Module + checkpoint.LowRankA)
	if own == "" {
		return nil
	}
	rank := 1
	if dims := a.tensors.Dims(own); len(dims) > 0 {
		rank = within("the adapter's rank", dims[0], 1, maxSize)
	}
	return &layers.LowRank{
		A:     a.get(layer.Module+checkpoint.LowRankA, rank, layer.Inputs),
		B:     a.get(layer.Module+checkpoint.LowRankB, layer.Outputs, rank),
		Scale: a.config.Scale(rank),
	}
}

// checkAllUsed refuses an adapter that would be applied only in part.
func (a *savedAdapter) checkAllUsed() {
	unused := slices.DeleteFunc(a.tensors.Names(), func(name string) bool { return a.used[name] })
	if len(unused) > 0 {
		const advice = ". If they are a classifier's, put its " + checkpoint.Config + " beside the adapter"
		found := listUnsupported("weights in the adapter, which this model has no place for", unused)
		graph.Check(refusal{reason: found + advice})
	}
}

// adaptedWeights are a model's, but for those that an adapter has whole.
type adaptedWeights struct {
	layers.Weights
	adapter *savedAdapter
}

func (w adaptedWeights) Has(name string) bool { return w.replaces(name) || w.Weights.Has(name) }

func (w adaptedWeights) Equal(first, second string) bool {
	return first == second || !w.replaces(first) && !w.replaces(second) && w.Weights.Equal(first, second)
}

func (w adaptedWeights) Get(name string, dims []int) value {
	if w.replaces(name) {
		return w.adapter.get(name, dims...)
	}
	return w.Weights.Get(name, dims)
}

func (w adaptedWeights) replaces(name string) bool { return w.adapter.find(name) != "" }

// newAdapter is one to train. It starts as PEFT's does, with no effect.
type newAdapter struct {
	format.LoRA
	weights *tunedWeights
	made    map[string]*layers.LowRank
	matched map[string]bool // of the Targets
}

var inNumberedLayer = regexp.MustCompile(`\.\d+\.`)

func (a *newAdapter) adapts(module string) bool {
	if a.Targets == nil {
		return inNumberedLayer.MatchString(module)
	}
	adapts := false
	for _, target := range a.Targets {
		if strings.HasSuffix("."+a.weights.fullName(module), "."+target) && !isClassifierHead(module) {
			a.matched[target], adapts = true, true
		}
	}
	return adapts
}

func (a *newAdapter) LowRank(layer layers.LinearLayer) *layers.LowRank {
	if a.made[layer.Module] == nil && a.adapts(layer.Module) {
		name := checkpoint.AdapterPrefix + "." + a.weights.fullName(layer.Module)
		bound := 1 / math.Sqrt(float64(layer.Inputs))
		a.made[layer.Module] = &layers.LowRank{
			A:     a.weights.draw(name+checkpoint.LowRankA, uniform(bound), a.Rank, layer.Inputs),
			B:     a.weights.draw(name+checkpoint.LowRankB, constant(0), layer.Outputs, a.Rank),
			Scale: a.Alpha / float64(a.Rank), Dropout: a.Dropout,
		}
	}
	return a.made[layer.Module]
}

func (a *newAdapter) checkAllMatched() {
	for _, target := range a.Targets {
		if !a.matched[target] {
			graph.Failf("the model has no linear layer called %.80q for LoRA to adapt", target)
		}
	}
}

// notedAdapter lists the changes that it has been asked for.
type notedAdapter struct {
	layers.Adapter
	weights *tunedWeights
	changes []format.LowRank
}

func (a *notedAdapter) LowRank(layer layers.LinearLayer) *layers.LowRank {
	change := a.Adapter.LowRank(layer)
	module := a.weights.fullName(layer.Module)
	isNoted := slices.ContainsFunc(a.changes, func(c format.LowRank) bool { return c.Module == module })
	if change != nil && !isNoted {
		a.changes = append(a.changes, format.LowRank{
			Module: module, A: change.A, B: change.B, Scale: change.Scale, InputsFirst: layer.InputsFirst,
		})
	}
	return change
}
