package hub

import (
	"errors"
	"io"
	"path/filepath"
	"testing"
)

func TestVettingComesBeforeADownloadAndMayStopIt(t *testing.T) {
	m := newMockHub(t)
	client, err := New()
	if err != nil {
		t.Fatal(err)
	}
	errUnwanted := errors.New("unwanted")
	// The last verdict is never asked for, since the file is cached by then.
	for i, c := range []struct{ verdict, want error }{{errUnwanted, errUnwanted}, {nil, nil}, {errUnwanted, nil}} {
		vetting := client.Vetting(func(contents io.Reader, size int64) error {
			start, err := io.ReadAll(io.LimitReader(contents, 12))
			if err != nil || string(start) != weights[:12] || size != int64(len(weights)) {
				t.Errorf("the vet sees %q of %d bytes, %v", start, size, err)
			}
			return c.verdict
		})
		_, err := vetting.File(t.Context(), testRepo, "onnx/model.onnx")
		stored := isFile(filepath.Join(m.repoDir, "blobs", weightsHash))
		if !errors.Is(err, c.want) || stored != (c.want == nil) {
			t.Errorf("call %d: got %v, and the file is stored: %v", i, err, stored)
		}
	}
}
