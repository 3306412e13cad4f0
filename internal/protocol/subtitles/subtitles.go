// Package subtitles writes timed text as SubRip (SRT) or WebVTT.
package subtitles

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
)

// Format is a kind of file.
type Format int

// These are the formats.
const (
	SRT Format = iota
	VTT
)

// Header returns what comes before the cues.
func (f Format) Header() string {
	if f == VTT {
		return "WEBVTT\n\n"
	}
	return ""
}

// Cue returns the lines that show a text for a while. Cues are numbered from 1.
func (f Format) Cue(number int, start, end time.Duration, text string) string {
	// A blank line would end the cue.
	line := strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "\ufffd"), isBreak), " ")
	if f == VTT {
		escaped := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(line)
		return fmt.Sprintf("%s --> %s\n%s\n\n", clock(start, '.'), clock(end, '.'), escaped)
	}
	disarmed := markup.ReplaceAllStringFunc(line, func(m string) string { return m[:1] + wordJoiner + m[1:] })
	return fmt.Sprintf("%d\n%s --> %s\n%s\n\n", number, clock(start, ','), clock(end, ','), disarmed)
}

// SRT has no escapes, so what a player would take for times, a tag or an entity is split by an invisible character.
var markup = regexp.MustCompile(`-->|<[/a-zA-Z]|\{\\|&#?\w+;|\\[Nnh]`)

const wordJoiner = "\u2060"

func isBreak(r rune) bool { return r == ' ' || unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) }

func clock(d time.Duration, point rune) string {
	ms := d.Round(time.Millisecond).Milliseconds()
	return fmt.Sprintf("%02d:%02d:%02d%c%03d", ms/3600000, ms/60000%60, ms/1000%60, point, ms%1000)
}
