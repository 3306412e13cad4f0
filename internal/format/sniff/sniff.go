// Package sniff recognises what people end up with in place of a model or a
// tensor file when a download, or the choice of a file, goes wrong.
package sniff

import (
	"bytes"
	"errors"
)

// HeadSize is how much of the start of a file NotData needs.
const HeadSize = 512

// trimmed returns a text without its byte order mark and outer spaces.
func trimmed(head []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(head, []byte("\xef\xbb\xbf")))
}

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
	text := bytes.ToLower(trimmed(head))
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
		return errors.New(`the file is a Git LFS pointer, not the data: ` +
			`run "git lfs pull", or download the file itself`)
	case startsWith("<!doctype html", "<html", "<head", "<body", "<!--", "<script", "<meta", "<title"):
		return errors.New("the file is an HTML page, not the data: download it again from a link to the raw file")
	case startsWith("<?xml"):
		return errors.New("the file is an XML or HTML page, not the data: " +
			"it may be a server's answer to a failed download")
	}
	return nil
}

// NotModel returns an error that says what a file is, if it starts as one of
// those that lie beside models do. Ask only once the file has failed to load,
// since a model may start so by chance.
func NotModel(head []byte) error {
	startsWith := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	text := trimmed(head)
	switch {
	case startsWith("\x93NUMPY"):
		return errors.New("the file is a NumPy array, not a model")
	case len(head) > 1 && head[0] == 0x80 && head[1] >= 2 && head[1] <= 5:
		return errors.New("the file is a Python pickle, such as a .pdparams training checkpoint, " +
			"which holds weights but no network: export the model with paddle.jit.save, or to ONNX")
	case startsWith("\x1f\x8b"):
		return errors.New("the file is compressed with gzip: unpack it first")
	case startsWith("PK\x03\x04"):
		return errors.New("the file is a zip archive, such as an .npz or a PyTorch checkpoint: " +
			"unpack the model, or export it to ONNX")
	case len(head) > 8 && bytes.HasPrefix(head[4:], []byte("\x00\x00\x00\x00{")):
		return errors.New("the file is safetensors, which holds weights but no network: export the model to ONNX")
	case bytes.IndexAny(text, "{[") == 0 && bytes.IndexByte(head, 0) < 0:
		return errors.New("the file is JSON, not a model")
	}
	return nil
}
