package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/decodertest"
)

func TestTranscribe(t *testing.T) {
	command := "transcribe --model " + decodertest.ScriptedWhisper(t, "<|de|>", "<0> a<50><75> b&c<150>") + " "
	t.Chdir(t.TempDir())
	talk := decodertest.WAV(decodertest.Babble(3.5))
	write(t, "talk.wav", talk)
	write(t, "cut.wav", talk[:len(talk)-400])
	write(t, "quiet.wav", decodertest.WAV(make([]float32, 8000)))
	write(t, "empty.wav", nil)
	write(t, "voice.m4a", []byte("\x00\x00\x00\x20ftypM4A "))
	const segments = `"segments":[{"start":0,"end":1,"text":"a"},{"start":1.5,"end":3,"text":"b&c"}]`
	const headed = "==> talk.wav <==\na\nb&c\n"
	for _, c := range []struct {
		args, stdout string
		status       int
		complaints   []string
	}{
		{args: "-", stdout: "a\nb&c\n"},
		{args: "--srt talk.wav", stdout: "1\n00:00:00,000 --> 00:00:01,000\na\n\n" +
			"2\n00:00:01,500 --> 00:00:03,000\nb&c\n\n"},
		{args: "--vtt quiet.wav", stdout: "WEBVTT\n\n"},
		{args: "--json talk.wav quiet.wav", stdout: `{"input":"talk.wav","language":"de","duration":3.5,` +
			`"text":"a b&c",` + segments + "}\n" +
			`{"input":"quiet.wav","language":"","duration":0.5,"text":"","segments":[]}` + "\n"},
		{args: "--json --language German quiet.wav", stdout: `{"input":"quiet.wav","language":"de","duration":0.5,` +
			`"text":"","segments":[]}` + "\n"},
		{args: strings.Repeat("talk.wav ", 10), stdout: strings.Join(slices.Repeat([]string{headed}, 10), "\n")},
		{
			"empty.wav cut.wav absent.wav voice.m4a . talk.wav", "==> cut.wav <==\na\nb&c\n\n" + headed, exitFailure,
			[]string{"empty.wav: the file is empty", "cut short", "absent.wav: ", "ffmpeg -i", ".: "},
		},
		{"--language xx talk.wav talk.wav", "", exitFailure, []string{"xx"}},
		{"--srt --json talk.wav", "", exitUsage, []string{"srt", "usage"}},
		{"- -", "", exitUsage, []string{"only once", "usage"}},
	} {
		status, stdout, stderr := invoke(t, string(talk), command+c.args)
		lines := slices.Collect(strings.Lines(stderr))
		if status != c.status || stdout != c.stdout || !slices.EqualFunc(lines, c.complaints, strings.Contains) {
			t.Errorf("%s: status %d\n%s\n%s", c.args, status, stdout, stderr)
		}
	}
}
