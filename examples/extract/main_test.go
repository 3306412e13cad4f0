package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
)

func TestFindsTheOrder(t *testing.T) {
	testenv.Network(t)
	email, err := os.Open("email.txt")
	if err != nil {
		t.Fatal(err)
	}
	defer email.Close()
	cmd := exec.CommandContext(t.Context(), "go", "run", ".")
	cmd.Stdin, cmd.Stderr = email, t.Output()
	printed, err := cmd.Output()
	const want = "{Customer:Harbour Rowing Club Product:wooden oars Quantity:12}\n"
	if err != nil || !strings.EqualFold(string(printed), want) {
		t.Errorf("got %q (%v), want %q", printed, err, want)
	}
}
