package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
)

func TestFollowsPyTorch(t *testing.T) {
	const steps = 20
	peer := exec.CommandContext(t.Context(), testenv.Python(t), "-m", "bench.training_peer", "1", fmt.Sprint(steps))
	peer.Dir, peer.Stderr = "../..", os.Stderr
	var jobs []job
	var reports []report
	for network := range networks {
		start := filepath.Join(t.TempDir(), "start.npz")
		for optimizer := range optimizers {
			j := job{network: network, optimizer: optimizer, threads: 1, steps: steps, start: start}
			r, err := j.train(t.Context())
			if err != nil {
				t.Fatalf("%s with %s: %v", network, optimizer, err)
			}
			jobs = append(jobs, j)
			reports = append(reports, r)
			peer.Args = append(peer.Args, network, optimizer, start)
		}
	}
	printed, err := peer.Output()
	if err != nil {
		t.Fatal(err)
	}
	lines := json.NewDecoder(bytes.NewReader(printed))
	for i, j := range jobs {
		var want report
		if err := lines.Decode(&want); err != nil || len(want.Losses) != steps {
			t.Fatalf("PyTorch gave %d losses: %v", len(want.Losses), err)
		}
		worst := 0.0
		for step, loss := range reports[i].Losses {
			worst = max(worst, math.Abs(loss-want.Losses[step]))
		}
		t.Logf("%s with %s: from %.3f to %.3f, within %.0e",
			j.network, j.optimizer, want.Losses[0], want.Losses[steps-1], worst)
		if !(worst <= 1e-3) {
			t.Errorf("%s with %s: the losses are\n%.5f, want\n%.5f",
				j.network, j.optimizer, reports[i].Losses, want.Losses)
		}
	}
}
