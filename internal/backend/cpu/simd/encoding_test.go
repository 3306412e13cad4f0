package simd

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
)

func TestArmWordsAreWhatBinutilsMakesOfTheirMnemonics(t *testing.T) {
	checkEncodings(t, "*_arm64.s", testenv.ArmAssembler(t), "-march=armv8.2-a+dotprod+i8mm+bf16")
}

func TestX86BytesAreWhatBinutilsMakesOfTheirMnemonics(t *testing.T) {
	checkEncodings(t, "*_amd64.s", testenv.X86Assembler(t), "-msyntax=intel", "-mnaked-reg")
}

// A spelling is an instruction that the assembly has as numbers.
type spelling struct {
	mnemonic string
	code     []byte
}

var directive = regexp.MustCompile(`\b(BYTE|WORD) \$(0x\w+)`)

// spellings returns those of some files, by their lines.
func spellings(t *testing.T, pattern string) map[string]spelling {
	found := map[string]spelling{}
	files, _ := filepath.Glob(pattern)
	for _, name := range files {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			numbers, mnemonic, _ := strings.Cut(line, "//")
			if !strings.Contains(numbers, "BYTE") && !strings.Contains(numbers, "WORD") {
				continue
			}
			s := spelling{mnemonic: strings.TrimSpace(mnemonic)}
			for _, match := range directive.FindAllStringSubmatch(numbers, -1) {
				n, _ := strconv.ParseUint(match[2], 0, 32)
				size := map[string]int{"BYTE": 1, "WORD": 4}[match[1]]
				s.code = append(s.code, binary.LittleEndian.AppendUint32(nil, uint32(n))[:size]...)
			}
			found[line] = s
		}
	}
	return found
}

func checkEncodings(t *testing.T, pattern, assembler string, flags ...string) {
	found, object := spellings(t, pattern), filepath.Join(t.TempDir(), "code.o")
	lines := slices.Sorted(maps.Keys(found))
	var source strings.Builder
	for _, line := range lines {
		source.WriteString(found[line].mnemonic + "\n")
	}
	command := exec.CommandContext(t.Context(), assembler, append(flags, "-o", object)...)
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
	if err != nil || len(lines) == 0 {
		t.Fatalf("there are %d mnemonics: %v", len(lines), err)
	}
	for _, line := range lines {
		rest, agrees := bytes.CutPrefix(code, found[line].code)
		if !agrees {
			t.Fatalf("%swant % x", line, code[:min(len(code), len(found[line].code))])
		}
		code = rest
	}
}
