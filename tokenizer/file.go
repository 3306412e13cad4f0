package tokenizer

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/skiff/skiff/internal/base/bounded"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/gguf"
)

// These limits bound the work that a file can ask for each byte of text.
const (
	maxFileBytes   = 256 << 20
	maxTokenBytes  = 4096
	maxInsertBytes = 256 // for a prefix, a suffix or a replacement
	maxSteps       = 32  // in one stage, nested sequences included
)

// lfsPointer starts a file that Git has not fetched.
const lfsPointer = "version https://git-lfs"

// Load reads a tokenizer.json file, or the tokenizer in a GGUF file. For a vocab.txt it is
// [Settings.ParseWordPiece], and for a vocab.json with a merges.txt beside it, [Settings.ParseBPE].
func Load(path string) (*Tokenizer, error) { return load(path, Settings{}.parserFor(path, Parse)) }

type parser func([]byte) (*Tokenizer, error)

var errTooLarge = fmt.Errorf("the file is over the limit of %d MiB", maxFileBytes>>20)

func load(path string, parse parser) (*Tokenizer, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	t, err := read(f, parse)
	if _, namesFile := errors.AsType[*fs.PathError](err); err != nil && !namesFile {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, err
}

func read(f *os.File, parse parser) (*Tokenizer, error) {
	contents := bufio.NewReader(io.LimitReader(f, maxFileBytes+1))
	if head, _ := contents.Peek(contents.Size()); gguf.Is(head) {
		return loadGGUF(f)
	}
	if bounded.IsLargerFile(f, maxFileBytes) {
		return nil, errTooLarge
	}
	data, err := io.ReadAll(contents)
	if err != nil {
		return nil, err
	}
	return parse(data)
}

// Parse reads the contents of a tokenizer.json file, and keeps no reference to them.
func Parse(data []byte) (*Tokenizer, error) {
	file, err := decodeFile(data)
	if err != nil {
		return nil, err
	}
	return file.build()
}

func (file *fileSpec) build() (*Tokenizer, error) { return file.buildAround(newModel(file.Model)) }

// buildAround builds all the steps but the model. It reports their faults together with the model's.
func (file *fileSpec) buildAround(m model, v vocabulary, modelErr error) (_ *Tokenizer, err error) {
	t := &Tokenizer{maxLength: file.Truncation.MaxLength, truncateLeft: file.Truncation.Direction == "Left"}
	if t.maxLength < 0 {
		return nil, fmt.Errorf("the truncation length %d is negative", t.maxLength)
	}
	var errs [5]error
	t.normalizers, errs[0] = newNormalizers(file.Normalizer)
	t.preTokenizers, errs[1] = newPreTokenizers(file.PreTokenizer)
	t.model, t.vocabulary, errs[2] = m, v, modelErr
	t.single, t.pair, errs[3] = newTemplates(file.PostProcessor)
	t.trims = newTrims(file.PostProcessor)
	t.decoders, errs[4] = buildStage("decoder", file.Decoder, newDecoder)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	// This only flattens the steps that have just been built, so it cannot fail.
	t.decoderSteps, _ = buildStage("decoder", file.Decoder, func(s *stepSpec) (*stepSpec, error) { return s, nil })
	added := generic.Map(file.AddedTokens, func(token numberedToken) addedToken { return token.addedToken })
	t.added, err = newAddedTokens(added, t.vocabulary, t.normalize)
	if err != nil {
		return nil, err
	}
	// This is built on first use, since few callers decode.
	tokensByID := sync.OnceValue(func() map[int32]string {
		tokens := t.vocabulary.invert()
		for id, text := range t.added.text {
			tokens[id] = text
		}
		return tokens
	})
	t.tokenOf = func(id int32) (string, bool) {
		token, ok := tokensByID()[id]
		return token, ok
	}
	return t, nil
}

type fileSpec struct {
	Truncation struct {
		MaxLength int `json:"max_length"`
		Direction string
	}
	Padding struct {
		Token string `json:"pad_token"`
	}
	AddedTokens   []numberedToken `json:"added_tokens"`
	Normalizer    *stepSpec
	PreTokenizer  *stepSpec `json:"pre_tokenizer"`
	Model         *modelSpec
	PostProcessor *stepSpec `json:"post_processor"`
	Decoder       *stepSpec
}

// A numberedToken's id only puts it in order among those of other files.
type numberedToken struct {
	addedToken
	ID int64
}

// A stepSpec has the settings of every type of step. A pointer marks one whose default isn't zero.
type stepSpec struct {
	Type string

	Normalizers, PreTokenizers, Processors, Decoders []*stepSpec

	CleanText          *bool `json:"clean_text"`
	HandleChineseChars *bool `json:"handle_chinese_chars"`
	StripAccents       *bool `json:"strip_accents"`
	Lowercase          *bool
	StripLeft          bool   `json:"strip_left"`
	StripRight         bool   `json:"strip_right"`
	Charsmap           []byte `json:"precompiled_charsmap"`
	Prepend, Content   string
	Pattern            patternSpec

	Behavior, Delimiter, Replacement string
	Invert                           bool
	IndividualDigits                 bool   `json:"individual_digits"`
	AddPrefixSpace                   *bool  `json:"add_prefix_space"`
	UseRegex                         *bool  `json:"use_regex"`
	PrependScheme                    string `json:"prepend_scheme"`
	Split                            *bool

	Single, Pair  []templateItemSpec
	SpecialTokens map[string]struct{ IDs []uint32 } `json:"special_tokens"`
	CLS, SEP      *namedID
	TrimOffsets   *bool `json:"trim_offsets"`

	Prefix, Suffix string
	Cleanup        *bool
	Start, Stop    int
}

func orTrue(setting *bool) bool { return setting == nil || *setting }

func withoutBOM(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

func decodeFile(data []byte) (*fileSpec, error) {
	if len(data) > maxFileBytes {
		return nil, errTooLarge
	}
	data, err := withoutBOM(data)
	if err != nil {
		return nil, err
	}
	switch start := bytes.TrimSpace(data); {
	case len(start) == 0:
		return nil, errors.New("not a tokenizer.json: the file is empty")
	case bytes.HasPrefix(start, []byte(lfsPointer)):
		return nil, errors.New("not a tokenizer.json: it is a Git LFS pointer (run git lfs pull)")
	case start[0] == '<':
		return nil, errors.New("not a tokenizer.json: it looks like an HTML page")
	case !utf8.Valid(data):
		return nil, errors.New("not a tokenizer.json: it is not UTF-8 text")
	}
	var file fileSpec
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("not a valid tokenizer.json: %w", err)
	}
	if file.Model == nil {
		return nil, errors.New(`not a tokenizer.json: it has no "model"`)
	}
	return &file, nil
}

var errUnsupported = errors.New("not supported")

func sequence(steps ...*stepSpec) *stepSpec { return &stepSpec{Type: "Sequence", Normalizers: steps} }

// find returns the first step of a type in a stage, or nil.
func (s *stepSpec) find(kind string) *stepSpec {
	if s == nil || s.Type == kind {
		return s
	}
	for _, step := range slices.Concat(s.Normalizers, s.PreTokenizers, s.Processors, s.Decoders) {
		if found := step.find(kind); found != nil {
			return found
		}
	}
	return nil
}

// buildStage builds the steps of one stage in order, with sequences flattened.
// The result is nil only if the file leaves the stage out.
func buildStage[Step any](stage string, root *stepSpec, build func(*stepSpec) (Step, error)) ([]Step, error) {
	if root == nil {
		return nil, nil
	}
	steps := []Step{}
	pending := []*stepSpec{root}
	for seen := 0; len(pending) > 0; seen++ {
		spec := cmp.Or(pending[0], &stepSpec{})
		pending = pending[1:]
		if seen == maxSteps {
			return nil, fmt.Errorf("the %s has more than %d steps", stage, maxSteps)
		}
		if max(len(spec.Prepend), len(spec.Content), len(spec.Prefix), len(spec.Suffix)) > maxInsertBytes {
			return nil, fmt.Errorf("%s %q: a setting is longer than %d bytes", stage, spec.Type, maxInsertBytes)
		}
		if spec.Type == "Sequence" {
			pending = slices.Concat(spec.Normalizers, spec.PreTokenizers, spec.Processors, spec.Decoders, pending)
			continue
		}
		step, err := build(spec)
		if err != nil {
			return nil, fmt.Errorf("%s %q: %w", stage, spec.Type, err)
		}
		steps = append(steps, step)
	}
	return steps, nil
}
