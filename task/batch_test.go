package task

import (
	"context"
	"testing"
)

func TestAPanicOnAWorkerIsAnError(t *testing.T) {
	err := forEach(t.Context(), 8, 4, func(context.Context, int) error { panic("on fire") })
	if err == nil || err.Error() != "panic: on fire" {
		t.Errorf("got %v", err)
	}
}
