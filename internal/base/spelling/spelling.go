// Package spelling finds what a misspelt name was meant to be.
package spelling

import (
	"fmt"
	"strings"
)

// maxLength bounds the work that a name from a file can cause.
const maxLength = 256

// Closest returns the first of the known names that are nearest to name, or ""
// if none is near: within one edit for every three letters. Case is ignored.
func Closest(name string, known []string) string {
	if len(name) > maxLength {
		return ""
	}
	letters := []rune(strings.ToLower(name))
	closest := ""
	least := (len(letters)+1)/3 + 1
	for _, candidate := range known {
		other := []rune(strings.ToLower(candidate))
		if d := distance(letters, other); d < least {
			closest, least = candidate, d
		}
	}
	return closest
}

// Hint returns a suggestion to end an error with, or "".
func Hint(name string, known []string) string {
	if closest := Closest(name, known); closest != "" {
		return fmt.Sprintf(" (did you mean %q?)", closest)
	}
	return ""
}

// distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func distance(a, b []rune) int {
	older := make([]int, len(b)+1)
	old := make([]int, len(b)+1)
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range b {
			replace := old[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
