package tensorfile

import (
	"errors"
	"fmt"
	"io"

	"github.com/skiff/skiff/internal/format/onnxpb"
)

// readPB is the last resort, since a protobuf message has no magic.
func readPB(r io.ReaderAt, size int64, first byte) (*File, error) {
	// Fields are written in order, so the first is the dimensions or the type.
	if first != 0x08 && first != 0x0a && first != 0x10 {
		return nil, errUnknown
	}
	stored, err := onnxpb.ReadTensor(r, size)
	if err == nil {
		_, err = stored.Meta()
	}
	if err != nil {
		if _, modelErr := onnxpb.ReadModel(r, size); modelErr == nil {
			return nil, errors.New("the file is an ONNX model, not a tensor")
		}
		return nil, fmt.Errorf("%w; read as .pb: %w", errUnknown, err)
	}
	if stored.Storage == onnxpb.External {
		return nil, fmt.Errorf("the tensor's data is in another file, %q, which only a model may refer to",
			stored.Location)
	}
	t, err := stored.Load(r)
	if err != nil {
		return nil, err
	}
	return &File{Tensors: []Named{{stored.Name, t}}}, nil
}

func writePB(w io.Writer, f *File) error {
	return onnxpb.WriteTensor(w, f.Tensors[0].Name, f.Tensors[0].Tensor)
}
