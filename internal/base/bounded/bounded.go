// Package bounded reads a whole input, up to a limit.
package bounded

import (
	"errors"
	"io"
	"io/fs"
)

// ErrTooLarge says that an input has more bytes than its limit. The caller names the limit.
var ErrTooLarge = errors.New("the input is over its limit")

// ReadAll refuses a file by its size, without reading it, since a gigabyte takes seconds to read.
// Other inputs are read until they pass the limit.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	if IsLargerFile(r, limit) {
		return nil, ErrTooLarge
	}
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, ErrTooLarge
	}
	return data, err
}

// IsLargerFile reports whether r is a regular file of over limit bytes.
func IsLargerFile(r io.Reader, limit int64) bool {
	file, isFile := r.(fs.File)
	if !isFile {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular() && info.Size() > limit
}
