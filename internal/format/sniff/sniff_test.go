package sniff

import (
	"strings"
	"testing"
)

func TestNotData(t *testing.T) {
	for head, want := range map[string]string{
		"": "empty",
		"version https://git-lfs.github.com/spec/v1\r\noid sha256:00\r\nsize 9\r\n": "Git LFS pointer",
		"\xef\xbb\xbf\r\n <!DOCTYPE HTML>":                                          "HTML page",
		"<html lang=en>":                                                            "HTML page",
		`<?xml version="1.0"?><Error>`:                                              "XML",
		"\x08\x07\x12\x07pytorch":                                                   "",
		"\x93NUMPY":                                                                 "",
		"<!--\x00\x00\x00\x00{":                                                     "",
	} {
		err := NotData([]byte(head))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", head, err, want)
		}
	}
}
