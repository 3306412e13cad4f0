package tensorfile

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/tensor"
)

const (
	// An archive may expand to freeExpansion bytes, or to maxRatio times its size.
	freeExpansion = 1 << 30
	maxRatio      = 200
	// Deflate spends at least two bits on 258 bytes.
	deflateRatio = 1032
)

func readNPZ(r io.ReaderAt, size int64, left *budget) (*File, error) {
	archive, err := zip.NewReader(r, size)
	if errors.Is(err, zip.ErrFormat) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("%w or damaged: the index at the end of the .npz is missing", errTruncated)
	}
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // names are never used as paths
		return nil, err
	}
	if err := checkExpansion(archive.File, uint64(size), uint64(*left)); err != nil {
		return nil, err
	}
	f := &File{}
	taken := map[string]bool{}
	for _, entry := range archive.File {
		if strings.HasSuffix(entry.Name, "/") || strings.HasPrefix(entry.Name, "__MACOSX/") {
			continue
		}
		name := strings.TrimSuffix(entry.Name, ".npy")
		if taken[name] {
			return nil, fmt.Errorf("two arrays are named %q", name)
		}
		taken[name] = true
		t, err := readEntry(entry, left)
		if err != nil {
			return nil, fmt.Errorf("array %q: %w", name, err)
		}
		f.Tensors = append(f.Tensors, Named{name, t})
	}
	return f, nil
}

// checkExpansion refuses a zip bomb from its index alone. No entry is then read
// past the size that the index gives it.
func checkExpansion(entries []*zip.File, size, limit uint64) error {
	var packed, expanded uint64
	for _, entry := range entries {
		if entry.CompressedSize64 > size-packed {
			return errors.New("a zip bomb or a damaged archive: its entries overlap, or are larger than the file")
		}
		if entry.Method != zip.Store && entry.Method != zip.Deflate {
			return fmt.Errorf("array %q: zip compression method %d is not supported", entry.Name, entry.Method)
		}
		if entry.UncompressedSize64/deflateRatio > entry.CompressedSize64 {
			return fmt.Errorf("a zip bomb or a damaged archive: %q claims %d bytes from %d",
				entry.Name, entry.UncompressedSize64, entry.CompressedSize64)
		}
		packed += entry.CompressedSize64
		expanded += entry.UncompressedSize64
	}
	if expanded > max(freeExpansion, maxRatio*size) {
		return fmt.Errorf("refused as a zip bomb: %d bytes expand to %d, over both %s and %d times as many",
			size, expanded, memory.Format(freeExpansion), maxRatio)
	}
	if expanded > limit {
		return fmt.Errorf("the archive expands to %d bytes, over the memory limit of %s",
			expanded, memory.Format(int(limit)))
	}
	return nil
}

func readEntry(entry *zip.File, left *budget) (*tensor.Tensor, error) {
	r, err := entry.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	t, err := readNPY(r, int64(entry.UncompressedSize64), left)
	if err != nil {
		return nil, err
	}
	// The checksum is compared when the end is reached.
	if _, err := io.Copy(io.Discard, r); err != nil {
		return nil, fmt.Errorf("the data is damaged: %w", err)
	}
	return t, nil
}

func writeNPZ(w io.Writer, f *File) error {
	epoch := time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC) // the same tensors give the same file
	archive := zip.NewWriter(w)
	for _, named := range f.Tensors {
		header := &zip.FileHeader{Name: named.Name + ".npy", Method: zip.Store, Modified: epoch}
		entry, err := archive.CreateHeader(header)
		if err == nil {
			err = writeNPY(entry, named.Tensor)
		}
		if err != nil {
			return fmt.Errorf("tensor %q: %w", named.Name, err)
		}
	}
	return archive.Close()
}
