package simd

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
)

func TestArmWordsAreWhatBinutilsMakesOfTheirMnemonics(t *testing.T) {
	assembler, words := testenv.ArmAssembler(t), map[string]string{}
	files, _ := filepath.Glob("*_arm64.s")
	for _, name := range files {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		lines := regexp.MustCompile(`WORD \$(0x\w+) // (.+)`).FindAllSubmatch(text, -1)
		if len(lines) != bytes.Count(text, []byte("WORD")) {
			t.Errorf("%s has a word with no mnemonic", name)
		}
		for _, line := range lines {
			words[string(line[0])] = string(line[2])
		}
	}
	lines, object := slices.Sorted(maps.Keys(words)), filepath.Join(t.TempDir(), "words.o")
	var source strings.Builder
	for _, line := range lines {
		fmt.Fprintln(&source, words[line])
	}
	command := exec.CommandContext(t.Context(), assembler, "-march=armv8.2-a+dotprod", "-o", object)
	command.Stdin = strings.NewReader(source.String())
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%.2000s", err, out)
	}
	file, err := elf.Open(object)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	code, err := file.Section(".text").Data()
	if err != nil || len(code) != 4*len(lines) || len(lines) == 0 {
		t.Fatalf("%d mnemonics make %d bytes: %v", len(lines), len(code), err)
	}
	for i, line := range lines {
		if want := fmt.Sprintf("%#08x", binary.LittleEndian.Uint32(code[4*i:])); !strings.Contains(line, "$"+want+" ") {
			t.Errorf("%s, want %s", line, want)
		}
	}
}
