package models

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
)

// backbone adds a detector's input, and returns the grids of features that the config asks for, channels last.
type backbone func(m module) []value

// stagedNetwork gives the output of each of its stages.
type stagedNetwork interface {
	stages(m module, pixels value) []value
}

func newBackbone(network stagedNetwork, channels int, size [2]int, chosen []int) backbone {
	return func(m module) []value {
		height, width := imageSides(size)
		stages := network.stages(m, m.Images(channels, height, width))
		return generic.Map(chosen, func(stage int) value { return stages[stage-1] })
	}
}

// imageSides returns the dimensions of an input, which are open unless a config fixes them.
func imageSides(fixed [2]int) (height, width graph.Dim) {
	if fixed == [2]int{} {
		return graph.Named("height"), graph.Named("width")
	}
	return graph.Int(fixed[0]), graph.Int(fixed[1])
}

// holdsResNet looks for a weight of the stem, under transformers' name and under timm's.
func holdsResNet(m module) bool {
	return m.Has("embedder.embedder.convolution.weight") || m.Has("bn1.weight")
}

// readDETRBackbone takes the config of a backbone, or the older settings that name one of timm's.
func readDETRBackbone(s settings) backbone {
	inner := lookUp(s, "backbone_config", settings{})
	arguments := lookUp(s, "backbone_kwargs", settings{})
	isUsual := len(arguments) == 0 && lookUp(s, "use_timm_backbone", true)
	switch {
	case inner.modelType() == "timm_backbone":
		return timmBackbone(s, lookUp(inner, "backbone", ""), inner, 0)
	case inner.modelType() == "resnet", !s.has("backbone_config") && !isUsual && !s.has("backbone"):
		network := readResNet(inner)
		return newBackbone(network, network.Channels, [2]int{}, chosenStages(inner, len(network.Depths)))
	case s.has("backbone_config"):
		s.refusef("the backbone %.60q is not supported: want resnet or timm_backbone", inner.modelType())
	case isUsual:
		stride := generic.Pick(lookUp(s, "dilation", false), 16, 0)
		return timmBackbone(s, lookUp(s, "backbone", "resnet50"), settings{"num_channels": s["num_channels"]}, stride)
	}
	if len(arguments.without("in_chans", "num_channels", "out_indices", "output_stride", "features_only")) > 0 {
		s.refuse("backbone_kwargs")
	}
	return timmBackbone(s, lookUp(s, "backbone", ""), arguments, 0)
}

// timmBackbone is given the stride of the output if the arguments may lack it, or else 0.
func timmBackbone(s settings, name string, arguments settings, stride int) backbone {
	c := struct {
		Channels     int  `setting:"in_chans|num_channels"`
		Stride       int  `setting:"output_stride"`
		FeaturesOnly bool `setting:"features_only,fixed"`
	}{3, stride, true}
	arguments.read(&c)
	architecture, _, _ := strings.Cut(name, ".") // a tag may follow
	network, known := timmResNetNamed(architecture).(timmResNet)
	if !known {
		s.refusef("the backbone %.60q is not supported: want one of timm's usual ResNets, or a backbone_config", name)
	}
	network.dilatesLastStage = c.Stride == 16
	if !slices.Contains([]int{0, 16, 32}, c.Stride) || network.dilatesLastStage && network.poolsShortcut {
		s.refusef("an output_stride of %d is not supported for the backbone %.60q", c.Stride, name)
	}
	return newBackbone(network, c.Channels, [2]int{}, chosenStages(arguments, len(network.depths)))
}

func readRTDETRBackbone(s settings, size [2]int) backbone {
	usual := settings{"model_type": []byte(`"rt_detr_resnet"`), "out_indices": []byte("[2, 3, 4]")}
	if !s.has("backbone_config") && s.has("backbone") {
		s.refuse("backbone")
	}
	inner := lookUp(s, "backbone_config", usual)
	if inner.modelType() != "rt_detr_resnet" {
		s.refusef("the backbone %.60q is not supported: want rt_detr_resnet", inner.modelType())
	}
	network := resNetD{readResNet(inner)}
	return newBackbone(network, network.Channels, size, chosenStages(inner, len(network.Depths)))
}

// chosenStages returns the stages that a backbone gives, counted from 1. By default that is the last.
func chosenStages(s settings, count int) []int {
	within("the length of depths", count, 1, maxLayers)
	var stages []int
	for _, name := range lookUp(s, "out_features", lookUp[[]string](s, "_out_features", nil)) {
		stage := 0
		if _, err := fmt.Sscanf(name, "stage%d", &stage); err != nil {
			stages = nil // timm's stages have other names, and come with their numbers
			break
		}
		stages = append(stages, stage)
	}
	stages = lookUp(s, "out_indices", lookUp(s, "_out_indices", stages))
	if len(stages) == 0 && s.has("out_features") {
		s.refuse("out_features")
	}
	if len(stages) == 0 {
		return []int{count}
	}
	within("the length of out_indices", len(stages), 1, count)
	for i, stage := range stages {
		stages[i] = within("an element of out_indices", generic.Pick(stage < 0, stage+count+1, stage), 1, count)
	}
	return stages
}
