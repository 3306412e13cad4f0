package locate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/models"
)

// Decoder is Model for the checkpoint of a language model, whatever exports lie
// beside it. It downloads no weights of a model that cannot generate text.
func (s *Site) Decoder(ctx context.Context) (string, error) {
	file := cmp.Or(s.ref.File, checkpoint.Config)
	if s.client == nil && s.name != s.dir {
		file = filepath.Base(s.name)
	}
	const need = "generating needs a checkpoint, which is a " + checkpoint.Config + " and safetensors"
	if !inCheckpoint(file) {
		return "", fmt.Errorf("%s: %s: name its folder", s, need)
	}
	local, err := s.Companion(ctx, checkpoint.Config)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s: %s: %w", s, need, err)
	}
	if err != nil {
		return "", err
	}
	folder := os.DirFS(filepath.Dir(local))
	config, err := checkpoint.ReadJSON(format.InFS(folder), checkpoint.Config)
	if err == nil {
		err = models.CheckDecoder(config)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %s: %w", s, checkpoint.Config, err)
	}
	if s.client == nil {
		return filepath.Join(s.dir, file), nil
	}
	return s.fetchCheckpoint(ctx, file)
}
