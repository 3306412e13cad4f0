package task

import (
	"context"
	"fmt"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models"
	"github.com/skiff/skiff/tensor"
)

// featureSettings are those of transformers' WhisperFeatureExtractor.
type featureSettings struct {
	Mels    int     `json:"feature_size"`
	Rate    int     `json:"sampling_rate"`
	Hop     int     `json:"hop_length"`
	Span    int     `json:"n_fft"`
	Seconds int     `json:"chunk_length"`
	Padding float64 `json:"padding_value"`
	Dither  float64 `json:"dither"`
}

// These limits are far past any model's.
const highestFeatureRate, longestFeatureSpan, longestWindowSeconds = 96000, 1 << 14, 600

// readFeatureSettings looks in both the places that transformers has saved them in.
func readFeatureSettings(files *settingsReader) featureSettings {
	s := featureSettings{Mels: 80, Rate: 16000, Hop: 160, Span: 400, Seconds: 30}
	var processor struct {
		Features members `json:"feature_extractor"`
	}
	files.read(processorFile, &processor, false)
	if processor.Features == nil {
		files.read(preprocessorFile, &s, true)
	} else {
		files.read(processorFile, &struct {
			Features *featureSettings `json:"feature_extractor"`
		}{&s}, true)
	}
	within := func(n, most int) bool { return 1 <= n && n <= most }
	switch {
	case s.Padding != 0 || s.Dither != 0:
		files.refusef("a padding_value or a dither other than 0 is not supported")
	case !within(s.Rate, highestFeatureRate) || !within(s.Seconds, longestWindowSeconds):
		files.failf("a sampling_rate of %d and a chunk_length of %d: want 1 to %d, and 1 to %d",
			s.Rate, s.Seconds, highestFeatureRate, longestWindowSeconds)
	case !within(s.Span, min(longestFeatureSpan, s.Rate*s.Seconds)) || s.Span < 2 || !within(s.Hop, s.Span):
		files.failf("an n_fft of %d and a hop_length of %d: want 2 to %d, and 1 to n_fft",
			s.Span, s.Hop, min(longestFeatureSpan, s.Rate*s.Seconds))
	}
	return s
}

// spectrograms makes what the encoder takes of a window of sound.
type spectrograms struct {
	models.LogMel
	model *engine.Model
	// step is the samples of one of the encoder's positions, which is the unit of timestamps.
	step int
	// turn lets one window be computed at a time, so that all share one working memory.
	turn   chan struct{}
	padded []float32
}

func newSpectrograms(s featureSettings, hearing generate.Hearing, threads int) (_ *spectrograms, err error) {
	frames := s.Seconds * s.Rate / s.Hop
	if s.Mels != hearing.Mels || frames != hearing.Frames {
		return nil, fmt.Errorf("the feature extractor gives %d frames of %d mels, but the model takes %d of %d",
			frames, s.Mels, hearing.Frames, hearing.Mels)
	}
	// The quietest powers are a hundred-millionth of the loudest, which fewer bits would lose.
	exact := func(o *engine.Options) { o.Precision, o.Threads = device.High, threads }
	config, err := engine.Configure([]func(*engine.Options){exact})
	if err != nil {
		return nil, err
	}
	defer graph.Catch(&err)
	logMel := models.LogMel{Rate: s.Rate, Span: s.Span, Hop: s.Hop, Frames: frames, Mels: s.Mels}
	model, err := engine.New(logMel.Model(), config)
	step := s.Hop * frames / hearing.Positions
	return &spectrograms{LogMel: logMel, model: model, step: step, turn: make(chan struct{}, 1)}, err
}

// length returns the samples of a full window.
func (s *spectrograms) length() int { return s.Frames * s.Hop }

// of pads a shorter window with silence.
func (s *spectrograms) of(ctx context.Context, samples []float32) ([]float32, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.padded == nil {
		s.padded = make([]float32, s.length())
	}
	clear(s.padded[copy(s.padded, samples):])
	features := make([]float32, s.Mels*s.Frames)
	err := engine.Run(ctx, s.model, engine.Request[*tensor.Tensor]{
		Inputs:  map[string]*tensor.Tensor{"samples": tensor.Of(s.padded, len(s.padded))},
		Convert: engine.FromTensor,
		Into:    map[string]*tensor.Tensor{"input_features": tensor.Of(features, 1, s.Mels, s.Frames)},
	})
	return features, err
}
