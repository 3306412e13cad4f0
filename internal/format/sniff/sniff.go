// Package sniff recognises what people end up with in place of a model or a
// tensor file when a download goes wrong.
package sniff

import (
	"bytes"
	"errors"
)

// HeadSize is how much of the start of a file NotData needs.
const HeadSize = 512

// NotData returns an error that says what a file is, if its first bytes show
// that it holds no data.
func NotData(head []byte) error {
	if len(head) == 0 {
		return errors.New("the file is empty")
	}
	head = head[:min(len(head), HeadSize)]
	if bytes.IndexByte(head, 0) >= 0 {
		return nil // binary data may start like text by chance
	}
	text := bytes.ToLower(bytes.TrimSpace(bytes.TrimPrefix(head, []byte("\xef\xbb\xbf"))))
	startsWith := func(prefixes ...string) bool {
		for _, prefix := range prefixes {
			if bytes.HasPrefix(text, []byte(prefix)) {
				return true
			}
		}
		return false
	}
	switch {
	case startsWith("version https://git-lfs.github.com/spec/"):
		return errors.New(`the file is a Git LFS pointer, not the data: run "git lfs pull", or download the file itself`)
	case startsWith("<!doctype html", "<html", "<head", "<body", "<!--", "<script", "<meta", "<title"):
		return errors.New("the file is an HTML page, not the data: download it again from a link to the raw file")
	case startsWith("<?xml"):
		return errors.New("the file is an XML or HTML page, not the data: it may be a server's answer to a failed download")
	}
	return nil
}
