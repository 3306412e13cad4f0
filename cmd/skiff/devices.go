package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
)

// gpuKinds repeats package gpu's names, since the default build must not import it.
var gpuKinds = []device.Kind{"opencl", "cuda"}

func newDevices() *cobra.Command {
	var json bool
	cmd := &cobra.Command{
		Use:   "devices",
		Short: "List the devices, and why any cannot be used",
		Long: `List what --device can name, and why any device cannot be used. Each GPU is
opened and runs a self-check, whose kernels are compiled the first time.`,
		Example: `  skiff devices
  skiff devices --json`,
		Args: cobra.NoArgs,
		RunE: work(func(cmd *cobra.Command, _ []string) error {
			found, err := survey(cmd.Context(), device.Places(), gpuKinds)
			if err != nil {
				return err
			}
			if json {
				return printJSON(cmd.OutOrStdout(), found)
			}
			return printDevices(cmd.OutOrStdout(), found)
		}),
	}
	cmd.Flags().BoolVar(&json, "json", false, "print JSON")
	return cmd
}

type deviceStatus struct {
	Device      string `json:"device"`
	Available   bool   `json:"available"`
	Description string `json:"description,omitempty"`
	Error       string `json:"error,omitempty"`
}

// survey opens each place. An expected kind that has none is tried too, for its error.
func survey(ctx context.Context, places []device.Place, expected []device.Kind) ([]deviceStatus, error) {
	for _, kind := range expected {
		if first := (device.Place{Kind: kind}); !slices.Contains(places, first) {
			places = append(places, first)
		}
	}
	var found []deviceStatus
	for _, place := range places {
		found = append(found, statusOf(place))
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func statusOf(place device.Place) deviceStatus {
	c, err := device.Get(place)
	if err != nil {
		if cause := errors.Unwrap(err); cause != nil {
			err = cause // without the place's name, which has its own column
		}
		return deviceStatus{Device: place.String(), Error: err.Error()}
	}
	status := deviceStatus{Device: place.String(), Available: true}
	named, hasName := c.Driver().(fmt.Stringer)
	switch {
	case hasName:
		status.Description = named.String()
	case place == device.CPU:
		status.Description = fmt.Sprintf("%s (%s), threads: %d", runtime.GOARCH, simd.Name(), runtime.GOMAXPROCS(0))
	case place == device.Reference:
		status.Description = "the plain kernels on the CPU, with no optimisation"
	}
	return status
}

func printDevices(w io.Writer, found []deviceStatus) error {
	t := newTable(w)
	for _, status := range found {
		if status.Available {
			t.row(status.Device, status.Description)
			continue
		}
		// A compiler's log has many lines.
		name := status.Device
		for line := range strings.Lines("unavailable: " + status.Error) {
			t.row(name, strings.TrimRight(line, "\r\n"))
			name = ""
		}
	}
	return t.Flush()
}
