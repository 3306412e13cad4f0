package skiff

import (
	"context"

	"github.com/skiff/skiff/internal/format/onnxout"
)

// ExportONNX saves the model as an ONNX file, whatever it was loaded or compiled
// from. The file has the model's names and metadata, and opset 17 unless an
// operator or a type needs a later one. Past 2 GB, the weights go in a second file
// beside it, whose name starts with the first's.
//
// A loaded model reads its weights from its own file again, which must not have
// changed. If anything fails, what was at path stays. If there are operators that
// ONNX cannot express, the error lists them all and matches [errors.ErrUnsupported].
func (m *Model) ExportONNX(path string) error {
	imported, err := m.engine().Imported()
	if err != nil {
		return err
	}
	described := *imported
	described.Outputs = m.engine().Outputs() // compiling may have found ranks that the importer did not
	return onnxout.Write(context.Background(), path, &described, m.engine().Config().Budget)
}
