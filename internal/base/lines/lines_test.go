package lines

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

func collect(r io.Reader) (all []string, err error) {
	for line, err := range Read(r) {
		if err != nil {
			return all, err
		}
		all = append(all, line)
	}
	return all, nil
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	long := strings.Repeat("x", 200_000)
	for text, want := range map[string][]string{
		"":                                       nil,
		"\n":                                     {""},
		"é\n\nb":                                 {"é", "", "b"},
		"\ufeffé\r\n\r\nb\r\n":                   {"é", "", "b"},
		"é\r\rb\r":                               {"é", "", "b"},
		"\xff\xfe\xe9\x00\r\x00\n\x00b\x00":      {"é", "b"},
		"\xfe\xff\x00\xe9\x00\n\xd8\x3d\xde\x00": {"é", "😀"},
		long + "\nb":                             {long, "b"},
	} {
		for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if got, err := collect(r); err != nil || !slices.Equal(got, want) {
				t.Errorf("%.30q: got %.30q, %v", text, got, err)
			}
		}
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"PK\x03\x04\x14\x00":                    "a workbook (.xlsx, .ods)",
		"%PDF-1.7\n":                            "not text, but a PDF",
		"a\ncaf\xe9":                            "line 2 is not UTF-8",
		"a\x00b\x00":                            "line 1 is not UTF-8",
		"a\n" + strings.Repeat("x", MaxBytes+1): "line 2 is past the limit of 64 MiB",
	} {
		if _, err := collect(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("\ufeffa\r\nb\r")
	f.Add("\xff\xfea\x00")
	f.Fuzz(func(t *testing.T, text string) {
		whole, _ := collect(strings.NewReader(text))
		pieces, _ := collect(iotest.OneByteReader(strings.NewReader(text)))
		all := strings.Join(whole, "")
		if !slices.Equal(whole, pieces) || strings.ContainsAny(all, "\r\n") || !utf8.ValidString(all) {
			t.Errorf("got %q at once, and %q by bytes", whole, pieces)
		}
	})
}
