package grammar

import "fmt"

// docs/schemas.md states these limits.
const (
	maxSchemaBytes  = 1 << 20
	maxValues       = 100_000 // JSON values in a schema
	maxSchemaDepth  = 200     // levels of JSON in a schema
	maxPatternBytes = 8 << 10
	maxRepeat       = 1000 // as in package regexp, which enforces it
	maxStates       = 12_000
	maxDivisor      = 10_000  // for multipleOf, without its decimal point
	maxLeast        = 100_000 // for minLength, minItems and minProperties
	maxCompileSteps = 2_000_000
	maxMaskSteps    = 50_000_000
	maxForcedBytes  = 256
	maxFreeDepth    = 32 // levels of JSON where a schema allows any value
	maxIndent       = 80
	maxCacheBytes   = 32 << 20
)

// A refusal ends a compilation. It is raised as a panic, so that the rules read as rules, and each
// entry point turns it into an error with catchRefusal.
type refusal struct {
	reason string
	where  *value // nil for whatever is being compiled
}

func refuse(format string, args ...any) { refuseAt(nil, format, args...) }

func refuseAt(where *value, format string, args ...any) {
	panic(refusal{fmt.Sprintf(format, args...), where})
}

func catchRefusal(err *error, b *budget) {
	switch caught := recover().(type) {
	case nil:
	case refusal:
		if caught.where == nil {
			caught.where = b.current
		}
		*err = caught
	default:
		panic(caught)
	}
}

func (r refusal) Error() string {
	if r.where == nil {
		return r.reason
	}
	return fmt.Sprintf("at %s: %s", r.where.pointer(), r.reason)
}

// A budget bounds the work of one compilation. A step is some tens of nanoseconds.
type budget struct {
	left int
	// current is the part of the schema that the work is for, if there is a schema.
	current *value
}

func newBudget() *budget { return &budget{left: maxCompileSteps} }

// bytesHeld bounds the size of what the steps so far have made. That was measured at up to 5 bytes a step.
func (b *budget) bytesHeld() int { return 8 * (maxCompileSteps - b.left) }

func (b *budget) spend(steps int) {
	b.left -= steps
	if b.left < 0 {
		refuse("it is too complex: compiling it is over the limit of %d steps", maxCompileSteps)
	}
}
