package subtitles

import (
	"strings"
	"testing"
	"time"
)

func TestTextStaysText(t *testing.T) {
	const text = " a --> b\r\n\r\n<i>R&D</i> {\\an8} 1 < 2 &lt;\x1b"
	start, end := 1500*time.Millisecond, 100*time.Hour-time.Microsecond
	for format, want := range map[Format]string{
		SRT: "7\n00:00:01,500 --> 100:00:00,000\na -|-> b <|i>R&D<|/i> {|\\an8} 1 < 2 &|lt;\n\n",
		VTT: "WEBVTT\n\n00:00:01.500 --> 100:00:00.000\n" +
			"a --&gt; b &lt;i&gt;R&amp;D&lt;/i&gt; {\\an8} 1 &lt; 2 &amp;lt;\n\n",
	} {
		got := format.Header() + format.Cue(7, start, end, text)
		if got != strings.ReplaceAll(want, "|", wordJoiner) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
