package gpu_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/testing/testenv"
)

func TestPlaces(t *testing.T) {
	place, err := device.ParsePlace(testenv.GPU(t))
	if err != nil || !slices.Contains(device.Places(), place) {
		t.Fatalf("%v is not among %v (%v)", place, device.Places(), err)
	}
	if _, err := device.Get(place); err != nil {
		t.Error(err)
	}
	unknown := device.Place{Kind: place.Kind, Index: 99}
	if _, err := device.Get(unknown); err == nil || !strings.Contains(err.Error(), ":99 does not exist: found ") {
		t.Errorf("an unknown index gave %v", err)
	}
}
