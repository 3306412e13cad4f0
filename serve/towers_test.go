package serve_test

import (
	"testing"

	"github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/serve"
)

func TestBothTowersAreServed(t *testing.T) {
	m, err := serve.Load(t.Context(), checkpointtest.Matcher().Folder(t, nil))
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	if m.Embedder == nil || m.Network.Outputs()[0].Name != "logits_per_image" {
		t.Errorf("got the embedder %v, and a network to %v", m.Embedder, m.Network.Outputs())
	}
}
