package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/version"
)

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Show the version, and the instruction set in use",
		Example: "  skiff version",
		Args:    cobra.NoArgs,
		Run:     func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), versionLine()) },
	}
}

func versionLine() string {
	return fmt.Sprintf("skiff %s, %s, %s/%s, %s",
		version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH, simd.Name())
}
