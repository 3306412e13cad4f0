package mpi

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/base/ranks"
	"github.com/skiff/skiff/internal/testing/testenv"
)

func output(t *testing.T, name string, args ...string) string {
	t.Helper()
	printed, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, printed)
	}
	return strings.TrimSpace(string(printed))
}

func TestConstantsAreThoseOfEachLibrarysHeader(t *testing.T) {
	conda := testenv.MPI(t)
	debian := filepath.Join("/usr/include", output(t, "gcc", "-print-multiarch"), "mpich")
	for library, header := range map[string]string{
		conda + "/lib/libmpi_abi.so": conda + "/include/mpi_abi.h",
		conda + "/lib/libmpi.so":     conda + "/include/mpi.h",
		"libmpich.so.12":             debian + "/mpi.h",
	} {
		t.Setenv(ranks.LibraryVariable, library)
		l, err := load()
		if err != nil {
			t.Fatal(err)
		}
		program := filepath.Join(t.TempDir(), "constants")
		chosen := "-DHEADER=<" + filepath.Base(header) + ">"
		output(t, "gcc", "-I", filepath.Dir(header), chosen, "-o", program, "testdata/constants.c")
		if got, want := fmt.Sprint(l.abi), output(t, program); got != want {
			t.Errorf("%s gets the constants %s, but %s has %s", library, got, header, want)
		}
	}
}

func TestOtherABIsAreRefusedByName(t *testing.T) {
	testenv.MPI(t) // for the compiler
	for symbol, want := range map[string]string{"ompi_mpi_comm_world": "Open MPI's own ABI", "other": "has neither"} {
		folder := testenv.Folder(t, map[string]string{"mock.c": "int " + symbol + ";"})
		output(t, "gcc", "-shared", "-o", folder+"/mock.so", folder+"/mock.c")
		t.Setenv(ranks.LibraryVariable, folder+"/mock.so")
		if _, err := load(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want one with %q", err, want)
		}
	}
}

func TestBucketsJoinAndCutParts(t *testing.T) {
	parts := [][]byte{[]byte("a"), nil, []byte("bc"), []byte("defghi"), []byte("j")}
	if got := fmt.Sprintf("%s", buckets(parts, 4)); got != "[[a bc d] [efgh] [i j]]" {
		t.Errorf("the buckets are %s", got)
	}
}
