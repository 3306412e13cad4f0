package jinja

import (
	"context"

	"github.com/skiff/skiff/internal/base/memory"
)

const (
	maxSource  = 256 << 10 // bytes
	maxNesting = 200       // of tags and brackets in the source
	maxDepth   = 1000      // of running statements, expressions and calls, and of nested values
	maxSteps   = 100_000_000
	maxField   = 1024 // bytes in one field of a format
	maxDigits  = 4300 // of a number, as in Python

	// MaxMemory is the most bytes that one rendering builds, its copy of the variables and its result included.
	// A string, list or dict counts until the end, even if the template drops it.
	MaxMemory = 256 << 20
)

// What things cost, in bytes.
const (
	slotSize   = 16            // a place for a value that exists
	itemSize   = slotSize + 96 // a place and a new value, without the value's text or items
	objectSize = 256           // a loop, a generator or a macro
)

// A step is about the time that one node of the syntax tree takes.
const (
	bytesPerStep = 64 // when bytes are copied, compared or hashed
	runesPerStep = 4  // when a string is decoded

	patternSteps   = 4    // for each byte that a regular expression reads
	slowFloatSteps = 1000 // to write or read a float with very many digits

	stepsPerCheck = 1 << 12
)

// meter counts what a rendering uses, and fails it before it uses too much.
type meter struct {
	ctx       context.Context
	steps     int64
	nextCheck int64
	memory    int64
	withheld  int64 // of maxSteps
	charged   int   // to the account of ctx
	depth     int
}

func (m *meter) step(count int) {
	m.steps += int64(count)
	if m.steps > m.nextCheck {
		m.checkSteps()
	}
}

// allowStepsForVariables follows their import. Real templates need many steps only for long
// conversations, so with a short one, a template that would never end is stopped much sooner.
func (m *meter) allowStepsForVariables() {
	const leastSteps, stepsPerByte = 10_000_000, 256
	m.withheld = max(maxSteps-leastSteps-stepsPerByte*m.memory, 0)
}

func (m *meter) checkSteps() {
	if allowed := maxSteps - m.withheld; m.steps > allowed {
		exceed("the template takes more than %d million steps", allowed/1_000_000)
	}
	m.checkContext()
	m.nextCheck = m.steps + stepsPerCheck
}

func (m *meter) checkContext() {
	if err := m.ctx.Err(); err != nil {
		abort(err)
	}
}

// scan counts one fast pass over the bytes of text.
func (m *meter) scan(text string) {
	m.step(1 + len(text)/bytesPerStep)
}

// decode counts one pass over the characters of text.
func (m *meter) decode(text string) {
	m.step(1 + len(text)/runesPerStep)
}

// search counts looking through all of text for part, which at worst takes the product of their lengths.
func (m *meter) search(text, part string) {
	const bytesPerProbe = 8
	places := int64(max(len(text)-len(part), 0))
	steps := 1 + places/bytesPerProbe*int64(1+len(part)/(2*bytesPerStep))
	m.step(int(min(steps, maxSteps+1)))
}

// allocate is called before count things of some size are made.
func (m *meter) allocate(count, size int) {
	bytes := int64(count) * int64(size)
	if bytes > MaxMemory-m.memory {
		exceed("the template builds more than %d MiB", MaxMemory>>20)
	}
	m.memory += bytes
	m.charge()
	m.step(int(bytes / (4 * bytesPerStep)))
}

// charge has a server's budget cover the memory, a megabyte at a time.
func (m *meter) charge() {
	const unit = 1 << 20
	more := (int(m.memory) - m.charged) / unit * unit
	if more <= 0 {
		return
	}
	if err := memory.AccountOf(m.ctx).Take(more); err != nil {
		abort(err)
	}
	m.charged += more
}

// release gives back what nothing can refer to any more.
func (m *meter) release(count, size int) {
	m.memory -= int64(count) * int64(size)
}

// descend is called by whatever recurses, and ascend when that returns.
func (m *meter) descend() {
	m.depth++
	if m.depth > maxDepth {
		exceed("calls or values are nested more than %d deep", maxDepth)
	}
	m.step(1)
}

func (m *meter) ascend() {
	m.depth--
}
