package task

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/media/textline"
)

const (
	settingsFile = "inference.yml"
	// largestList is a hundred times the size of PP-OCRv5's.
	largestList = 16 << 20
	// largestSettings is six times the size of PP-OCRv5's. YAML is parsed whole, and slowly, before it can be counted.
	largestSettings = 1 << 20

	mostSettings, deepestSetting = 1 << 20, 64
	// longestKey is far longer than any key that is looked up.
	longestKey = 100
)

// inferenceSettings is a PaddleX inference.yml. Each key's scalars are under its
// parent's name and its own, as in "PostProcess.thresh".
type inferenceSettings map[string][]string

// readText returns a small text file in UTF-8.
func readText(path locate.File) (string, error) {
	file, err := path.Open()
	if err != nil {
		return "", err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(decoded, largestList+1))
	if err != nil {
		return "", err
	}
	if len(data) > largestList || !utf8.Valid(data) {
		return "", fmt.Errorf("%s: want UTF-8 text of up to %d MiB", path, largestList>>20)
	}
	return string(data), nil
}

// readLines returns the lines of a small text file.
func readLines(path locate.File) ([]string, error) {
	text, err := readText(path)
	return splitLines(text), err
}

// splitLines trims nothing else, since spaces of several kinds are characters.
func splitLines(text string) []string {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

func readSettings(path locate.File) (inferenceSettings, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	settings, err := parseSettings(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return settings, nil
}

// parseSettings keeps each scalar as it is written, since 0 and ~ are characters too.
func parseSettings(text string) (inferenceSettings, error) {
	if len(text) > largestSettings {
		return nil, fmt.Errorf("it is over the limit of %d MiB", largestSettings>>20)
	}
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(text), &root); err != nil {
		return nil, err
	}
	w := settingsWalk{settings: inferenceSettings{}}
	w.visit(&root, "", "", 0)
	if w.tooLarge {
		return nil, fmt.Errorf("want up to %d values, nested up to %d deep", mostSettings, deepestSetting)
	}
	return w.settings, nil
}

// settingsWalk counts what it visits, since aliases can repeat a node without end.
type settingsWalk struct {
	settings inferenceSettings
	visited  int
	tooLarge bool
}

func (w *settingsWalk) visit(node *yaml.Node, parent, key string, depth int) {
	w.visited++
	w.tooLarge = w.tooLarge || w.visited > mostSettings || depth > deepestSetting
	if w.tooLarge {
		return
	}
	switch node.Kind {
	case yaml.ScalarNode:
		if node.Value != "" || node.Style != 0 {
			name := parent + "." + key
			w.settings[name] = append(w.settings[name], node.Value)
		}
	case yaml.AliasNode:
		w.visit(node.Alias, parent, key, depth+1)
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			switch name := pair[0].Value; {
			case name == "<<": // a merge: the value's keys are this mapping's own
				w.visit(pair[1], parent, key, depth+1)
			case len(name) <= longestKey:
				w.visit(pair[1], key, name, depth+1)
			}
		}
	default:
		for _, item := range node.Content {
			w.visit(item, parent, key, depth+1)
		}
	}
}

// numbers returns a key's values, which must be as many as the fallback has and
// from 0 to most.
func (s inferenceSettings) numbers(key string, most float64, fallback ...float64) ([]float64, error) {
	texts, stated := s[key]
	if !stated {
		return fallback, nil
	}
	values := make([]float64, len(texts))
	for i, text := range texts {
		var err error
		values[i], err = strconv.ParseFloat(text, 64)
		if err != nil {
			values[i] = math.NaN()
		}
	}
	outOfRange := func(x float64) bool { return !(0 <= x && x <= most) }
	if len(values) != len(fallback) || slices.ContainsFunc(values, outOfRange) {
		return fallback, fmt.Errorf("%s: %s: want the like of %v, from 0 to %v, got %v",
			settingsFile, key, fallback, most, texts)
	}
	return values, nil
}

// levels returns the stated normalisation, or else ImageNet's.
func (s inferenceSettings) levels(bgr bool) (textline.Levels, error) {
	mean, err := s.numbers("NormalizeImage.mean", 1, imageNetMean...)
	if err != nil {
		return textline.Levels{}, err
	}
	std, err := s.numbers("NormalizeImage.std", 1, imageNetStd...)
	if err == nil && slices.Contains(std, 0) {
		err = fmt.Errorf("%s: NormalizeImage.std has a 0", settingsFile)
	}
	return levelsOf(mean, std, bgr), err
}
