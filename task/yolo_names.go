package task

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// parseClassNames reads a Python dictionary of numbers to strings, or a list of strings, as repr prints them.
func parseClassNames(text string) (map[int]string, error) {
	entry := regexp.MustCompile(`^\s*(?:["']?(\d{1,9})["']?\s*:\s*)?('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\s*(?:,|$)`)
	misspelled := fmt.Errorf("want the like of {0: 'person', 1: 'bicycle'}, got %.60q", text)
	text = strings.TrimSpace(text)
	if len(text) < 2 {
		return nil, misspelled
	}
	if ends := text[:1] + text[len(text)-1:]; ends != "{}" && ends != "[]" {
		return nil, misspelled
	}
	names := map[int]string{}
	for rest := strings.TrimSpace(text[1 : len(text)-1]); rest != ""; {
		match := entry.FindStringSubmatch(rest)
		if match == nil {
			return nil, misspelled
		}
		class, err := strconv.Atoi(match[1])
		if err != nil { // a list has no numbers
			class = len(names)
		}
		names[class], err = unquotePython(match[2])
		if err != nil {
			return nil, misspelled
		}
		rest = rest[len(match[0]):]
	}
	return names, nil
}

// unquotePython differs from strconv.Unquote in taking either quote, and \xe9 for a character and not a byte.
func unquotePython(quoted string) (string, error) {
	var text strings.Builder
	for rest := quoted[1 : len(quoted)-1]; rest != ""; {
		character, _, tail, err := strconv.UnquoteChar(rest, quoted[0])
		if err != nil {
			return "", err
		}
		text.WriteRune(character)
		rest = tail
	}
	return text.String(), nil
}
