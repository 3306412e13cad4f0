package gpu

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/skiff/skiff/internal/base/atomicfile"
)

// cached is the file of one compiled program: the hash of its contents, and then
// those. It is only ever a short cut, so any failure is a miss. "" is no file.
type cached string

// cacheEntry names the file by all that the binary depends on.
func cacheEntry(compiler, source string) cached {
	folder, chosen := os.LookupEnv("SKIFF_GPU_CACHE")
	if root, err := os.UserCacheDir(); !chosen && err == nil {
		folder = filepath.Join(root, "skiff", "gpu")
	}
	if folder == "" {
		return ""
	}
	return cached(filepath.Join(folder, fmt.Sprintf("%x", sha256.Sum256([]byte(compiler+"\x00"+source)))))
}

// read checks the hash, since a driver may crash on a damaged binary.
func (c cached) read() []byte {
	data, err := os.ReadFile(string(c))
	if err != nil || len(data) <= sha256.Size || [sha256.Size]byte(data) != sha256.Sum256(data[sha256.Size:]) {
		return nil
	}
	return data[sha256.Size:]
}

func (c cached) write(binary []byte) {
	if c == "" || os.MkdirAll(filepath.Dir(string(c)), 0o700) != nil {
		return
	}
	_ = atomicfile.Write(string(c), func(w io.Writer) error {
		sum := sha256.Sum256(binary)
		_, err := w.Write(append(sum[:], binary...))
		return err
	})
}
