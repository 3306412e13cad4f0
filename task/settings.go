package task

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/skiff/skiff/internal/textline"
)

const (
	settingsFile = "inference.yml"
	// largestList is a hundred times the size of PP-OCRv5's.
	largestList = 16 << 20
)

// inferenceSettings is a PaddleX inference.yml. Each key's scalars are under its
// parent's name and its own, as in "PostProcess.thresh".
type inferenceSettings map[string][]string

// readLines returns the lines of a small UTF-8 file.
func readLines(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, largestList+1))
	if err != nil {
		return nil, err
	}
	if len(data) > largestList || !utf8.Valid(data) {
		return nil, fmt.Errorf("%s: want UTF-8 text of up to %d MiB", path, largestList>>20)
	}
	return splitLines(string(data)), nil
}

// splitLines trims nothing else, since spaces of several kinds are characters.
func splitLines(text string) []string {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// readSettings reads the YAML that PaddleX writes: blocks, with a scalar to a line.
func readSettings(path string) (inferenceSettings, error) {
	lines, err := readLines(path)
	if err != nil {
		return nil, err
	}
	type key struct {
		indent int
		name   string
	}
	settings, keys := inferenceSettings{}, []key{{-1, ""}, {-1, ""}}
	for i, line := range lines {
		value := strings.TrimLeft(line, " ")
		if value == "" || value[0] == '#' {
			continue
		}
		for strings.HasPrefix(value, "- ") {
			value = strings.TrimLeft(value[1:], " ")
		}
		indent := len(line) - len(value)
		for keys[len(keys)-1].indent >= indent {
			keys = keys[:len(keys)-1]
		}
		if name, rest, isKey := strings.Cut(value+" ", ": "); isKey && !strings.ContainsAny(value[:1], `'"`) {
			keys, value = append(keys, key{indent, name}), rest
		}
		if value = strings.Trim(value, " "); value == "" {
			continue
		}
		scalars, err := scalarsOf(value)
		if err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", path, i+1, err)
		}
		name := keys[len(keys)-2].name + "." + keys[len(keys)-1].name
		settings[name] = append(settings[name], scalars...)
	}
	return settings, nil
}

// yamlEscapes rewrites the escapes that Go lacks or reads otherwise.
var yamlEscapes = strings.NewReplacer(`\\`, `\\`, `\x`, `\u00`, `\_`, `\u00a0`, `\N`, `\u0085`, `\L`, `\u2028`, `\P`, `\u2029`,
	`\e`, `\u001b`, `\0`, `\u0000`, `\ `, ` `, `\/`, `/`)

func scalarsOf(value string) ([]string, error) {
	last := value[len(value)-1]
	switch {
	case value[0] == '"':
		text, err := strconv.Unquote(yamlEscapes.Replace(value))
		if err != nil {
			return nil, fmt.Errorf("%s is not a whole string", value)
		}
		return []string{text}, nil
	case value[0] == '\'' && (len(value) < 2 || last != '\''):
		return nil, fmt.Errorf("%s is not a whole string", value)
	case value[0] == '\'':
		return []string{strings.ReplaceAll(value[1:len(value)-1], "''", "'")}, nil
	case value[0] == '[' && last == ']':
		return strings.Fields(strings.ReplaceAll(value[1:len(value)-1], ",", " ")), nil
	}
	value, _, _ = strings.Cut(value, " #")
	return []string{strings.TrimRight(value, " ")}, nil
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
		if values[i], err = strconv.ParseFloat(text, 64); err != nil {
			values[i] = math.NaN()
		}
	}
	if len(values) != len(fallback) || slices.ContainsFunc(values, func(x float64) bool { return !(0 <= x && x <= most) }) {
		return fallback, fmt.Errorf("%s: %s: want the like of %v, from 0 to %v, got %v", settingsFile, key, fallback, most, texts)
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
