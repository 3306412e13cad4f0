package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/tools/describe"
	"github.com/skiff/skiff/internal/tools/verify"
)

type verifyCommand struct {
	engine    engineFlags
	tolerance verify.Tolerance
}

func newVerify() *cobra.Command {
	c := &verifyCommand{tolerance: verify.Standard}
	cmd := &cobra.Command{
		Use:   "verify DIR...",
		Short: "Check models against their expected outputs",
		Long: `Run the cases in ONNX's test layout that are in or under each DIR. A case is a
folder with model.onnx and test_data_set_N/{input,output}_N.pb. A float must be
within atol + rtol·|expected|, and NaN equals NaN. Other types must be equal.
A case that Skiff does not support is a failure.`,
		Example: `  skiff verify onnx/backend/test/data/node
  skiff verify cases/resnet cases/bert --atol 1e-4 --device reference`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("want at least one DIR")
			}
			return nil
		},
		RunE: work(c.run),
	}
	flags := cmd.Flags()
	flags.Var(parsed[float64]{&c.tolerance.Relative, parseTolerance}, "rtol", "allow `X` times the expected value")
	flags.Var(parsed[float64]{&c.tolerance.Absolute, parseTolerance}, "atol", "allow `X` more")
	c.engine.addTo(cmd)
	return cmd
}

func parseTolerance(text string) (float64, error) {
	x, err := strconv.ParseFloat(text, 64)
	if err != nil || x < 0 || math.IsNaN(x) || math.IsInf(x, 0) {
		return 0, errors.New("want a finite number that is not negative")
	}
	return x, nil
}

func (c *verifyCommand) run(cmd *cobra.Command, dirs []string) error {
	if _, err := engine.Configure(c.engine.options()); err != nil {
		return err
	}
	cases, err := verify.Find(dirs...)
	if err != nil {
		return err
	}
	failed := 0
	for _, dir := range cases {
		err := verify.Case(cmd.Context(), dir, c.tolerance, c.engine.options()...)
		if interrupted := cmd.Context().Err(); interrupted != nil {
			return interrupted
		}
		if err != nil {
			failed++
			fmt.Fprintln(cmd.OutOrStdout(), describe.Printable(fmt.Sprintf("FAIL %s: %v", dir, err)))
		}
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%d passed, %d failed\n", len(cases)-failed, failed)
	if failed > 0 {
		return errReported
	}
	return nil
}
