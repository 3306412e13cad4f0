package mpi

import (
	"os"

	"github.com/skiff/skiff/internal/base/ranks"
)

// start gives this process its part. As a supervisor it returns only with an error.
func start() error {
	if place := os.Getenv(placeVariable); place != "" {
		m, err := newMember(place)
		world = m
		return err
	}
	if launch, several := ranks.Launched(); several {
		return supervise(launch)
	}
	return nil
}
