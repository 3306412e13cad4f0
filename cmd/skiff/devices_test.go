package main

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skiff/skiff/device"
)

// cards is a kind of device whose second one does not open.
type cards struct {
	count int
	err   error
}

func (c cards) Count() (int, error) { return c.count, c.err }

func (cards) Open(index int) (device.Driver, error) {
	if index == 1 {
		return nil, errors.New("failed its self-check\nline 3: syntax error")
	}
	return card{}, nil
}

type card struct{ device.Driver }

func (card) String() string { return "Card (8 GiB)" }

var registerCards = sync.OnceValue(func() error {
	return errors.Join(
		device.Register("pair", cards{count: 2}),
		device.Register("absent", cards{err: errors.New("no driver")}),
	)
})

func TestDevicesSayWhyTheyCannotBeUsed(t *testing.T) {
	check(t, registerCards())
	places := []device.Place{{Kind: "pair"}, {Kind: "pair", Index: 1}}
	found, err := survey(t.Context(), places, []device.Kind{"absent", "pair"})
	check(t, err)
	var got strings.Builder
	check(t, printDevices(&got, found))
	const want = `pair    Card (8 GiB)
pair:1  unavailable: failed its self-check
        line 3: syntax error
absent  unavailable: no driver
`
	if got.String() != want {
		t.Errorf("got:\n%swant:\n%s", &got, want)
	}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := survey(cancelled, []device.Place{device.CPU}, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupted survey gave %v", err)
	}
}

func TestOnlyTheTagLinksPurego(t *testing.T) {
	for tags, want := range map[string]bool{"": false, "gpu": true} {
		out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-tags="+tags, ".").CombinedOutput()
		if err != nil {
			t.Fatalf("go list: %v\n%s", err, out)
		}
		for _, name := range []string{"github.com/ebitengine/purego", "github.com/skiff/skiff/gpu"} {
			if got := slices.Contains(strings.Fields(string(out)), name); got != want {
				t.Errorf("with tags %q, %s is linked: %t, want %t", tags, name, got, want)
			}
		}
	}
}
