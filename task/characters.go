package task

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/locate"
)

const charactersKey = "PostProcess.character_dict"

// blankNames are what some lists call CTC's blank, on their first line.
var blankNames = []string{"blank", "<blank>", "[blank]", "<blk>"}

// findClasses returns what each of a recogniser's outputs stands for.
func findClasses(n *imageNetwork, list locate.File, outputs int) ([]string, error) {
	characters, source, err := findCharacters(n, list, outputs)
	if err != nil {
		return nil, err
	}
	if !listFits(characters, outputs) {
		return nil, fmt.Errorf("it has %d characters besides the blank and the space, but %s lists %d, "+
			"not counting empty lines: give the list that it was trained with",
			outputs-2, source, len(characters))
	}
	return slices.Concat([]string{""}, characters, []string{" "})[:outputs], nil
}

// listFits allows for the blank, which is in no list, and the space, which as a rule is in none.
func listFits(characters []string, outputs int) bool {
	return len(characters) == outputs-2 || len(characters) == outputs-1
}

func findCharacters(n *imageNetwork, list locate.File, outputs int) (characters []string, source string, err error) {
	extension := strings.ToLower(filepath.Ext(list.Path))
	metadata := n.model.Metadata()["character"]
	switch {
	case extension == ".yml" || extension == ".yaml":
		settings, err := readSettings(list)
		return settings[charactersKey], list.Path, err
	case list.Path != "":
		text, err := readText(list)
		if err != nil {
			return nil, list.Path, err
		}
		characters, err = parseCharacters(text, list.Path, outputs)
		return characters, list.Path, err
	case metadata != "":
		return splitLines(metadata), "its metadata", nil
	case n.settings[charactersKey] != nil:
		return n.settings[charactersKey], "its " + settingsFile, nil
	}
	return nil, "", fmt.Errorf("its characters are neither in its metadata nor in an %s beside it: "+
		"name a list such as ppocr_keys_v1.txt with --characters, or in Go with OCRModels.Characters", settingsFile)
}

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// parseCharacters takes one from each line that is not empty, without the spaces and
// tabs around it. A line of only spaces is the space, and spaces of other kinds are characters.
func parseCharacters(text, source string, outputs int) ([]string, error) {
	var characters []string
	var gaps []int // the numbers of the empty lines between characters
	previous := 0  // the number of the last line that had a character
	for i, line := range splitLines(lineEnds.Replace(text)) {
		number := i + 1
		character := strings.Trim(line, " \t")
		switch {
		case strings.ContainsAny(character, " \t\x00"):
			return nil, fmt.Errorf("%s: line %d is %.20q, but want one character on each line", source, number, line)
		case character == "" && strings.Contains(line, " "):
			character = " "
		case character == "", len(characters) == 0 && slices.Contains(blankNames, character):
			continue
		}
		if previous > 0 && number > previous+1 {
			gaps = append(gaps, previous+1)
		}
		characters = append(characters, character)
		previous = number
	}
	// One gap may be the line of the space, trimmed by an editor. Then all after it would be misread.
	if len(gaps) == 1 && len(characters) == outputs-2 && !slices.Contains(characters, " ") {
		return nil, fmt.Errorf("%s: line %d is empty: delete it, or put a space on it if it stands for one",
			source, gaps[0])
	}
	return characters, nil
}
