package task

import (
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/ocrtest"
)

func TestCharactersAsPeopleSaveThem(t *testing.T) {
	for file, want := range map[string]string{
		"\nx\ny\nz\n":                         "yxz",
		"x \ny\t\n z  \n":                     "yxz",
		"\r\n\r\nx \r\ny \r\nz\r\n\r\n":       "yxz",
		"x\ry\rz\r":                           "yxz",
		"x\n\ny\n\nz\n\n":                     "yxz",
		"blank\nx\ny\nz\n":                    "yxz",
		"\xff\xfex\x00\n\x00y\x00\n\x00z\x00": "yxz",
		" \ny\nz\n":                           "y z",
		"\n  \ny \nz \n":                      "y z",
		"\u3000\ny\nz\n":                      "y\u3000z",

		"x\n\ny\nz\n":     "keys.txt: line 2 is empty",
		"x 1\ny 2\nz 3\n": `keys.txt: line 1 is "x 1"`,
		"\nx\ny\n":        "keys.txt lists 2",
	} {
		t.Chdir(ocrtest.Folder(t, map[string]string{"keys.txt": file}))
		reader, err := NewOCR(t.Context(), OCRModels{Detector: "det.onnx", Recognizer: "bare", Characters: "keys.txt"})
		if err != nil {
			if !strings.HasPrefix(want, "keys.txt") || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want %q", file, err, want)
			}
			continue
		}
		if got := readTexts(t, reader, ocrtest.Page(0, "grb")); !slices.Equal(got, []string{want}) {
			t.Errorf("%q: got %q, want %q", file, got, want)
		}
		must(t, reader.Close())
	}
}

func FuzzCharacters(f *testing.F) {
	f.Add("\nx \r\n \n\ny")
	f.Fuzz(func(t *testing.T, text string) {
		characters, _ := parseCharacters(text, "keys.txt", 5)
		if slices.Contains(characters, "") {
			t.Errorf("got %q", characters)
		}
	})
}
