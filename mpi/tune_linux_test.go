package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/mpi"
	"github.com/skiff/skiff/task"
)

// With this variable set, the program of TestMain fine-tunes the model that it names.
const modelVariable = "SKIFF_TEST_RANK_MODEL"

// tune has each rank say what it finds once Tune returns.
func tune(folder, event string) error {
	ctx := context.Background()
	settings := task.Tuning{Model: os.Getenv(modelVariable), Folder: folder, Epochs: 1}
	for i := range 10 {
		word := []string{"good", "bad"}[i%2]
		settings.Examples = append(settings.Examples, task.Example{Text: fmt.Sprint(word, " ", i), Label: word})
	}
	var errIntruding error
	if event == "intrude" {
		settings.Progress = func(task.TuningProgress) {
			errIntruding = os.WriteFile(filepath.Join(folder, "notes.txt"), nil, 0o666)
		}
	}
	_, err := task.Tune(ctx, settings)
	if err == nil {
		_, err = os.Stat(filepath.Join(folder, "model.safetensors"))
	}
	fmt.Printf("rank %d got %v\n", mpi.Rank(), err)
	return errors.Join(errIntruding, mpi.Barrier())
}

func TestEveryRankWaitsForTheTunedModel(t *testing.T) {
	model := modelVariable + "=" + checkpointtest.Critic().Folder(t, nil)
	for event, want := range map[string]string{"": "<nil>", "intrude": "rank 0: "} {
		printed, err := conda(t).start(t, 2, t.TempDir(), event, model).end(t, "rank 0 got "+want, "rank 1 got "+want)
		if err != nil {
			t.Errorf("%v\n%s", err, printed)
		}
	}
}
