// Package device names the places where tensors live and operators run, and
// keeps one [Context] for each.
//
// [CPU] and [Reference] always exist. Another package adds a kind of place by
// calling [Register].
package device

import (
	"fmt"
	"strconv"
	"strings"
)

// Kind is a family of places that share their kernels, such as "cpu".
type Kind string

// Place is one device of a kind.
type Place struct {
	Kind  Kind
	Index int
}

var (
	// CPU runs the tuned kernels in host memory.
	CPU = Place{Kind: "cpu"}
	// Reference runs the plain kernels in host memory, with no optimisation.
	// It is slow, and is what the other places are tested against.
	Reference = Place{Kind: "reference"}
)

// ParsePlace reads a place as [Place.String] writes it: "cpu" or "cuda:1".
// It does not check that the place exists; [Get] does.
func ParsePlace(text string) (Place, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	kind, number, indexed := strings.Cut(name, ":")
	index, err := strconv.Atoi(number)
	if kind == "" || indexed && (err != nil || index < 0) {
		return Place{}, fmt.Errorf("device %q: want a name such as cpu or cuda:1", text)
	}
	return Place{Kind: Kind(kind), Index: index}, nil
}

// IsHost reports whether Go code can address the place's memory.
func (p Place) IsHost() bool { return p == CPU || p == Reference }

func (p Place) String() string {
	if p.Index == 0 {
		return string(p.Kind)
	}
	return fmt.Sprintf("%s:%d", p.Kind, p.Index)
}

// MarshalText writes what [Place.String] does.
func (p Place) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads what [ParsePlace] does, and no text as the zero Place.
func (p *Place) UnmarshalText(text []byte) (err error) {
	*p = Place{}
	if len(text) > 0 {
		*p, err = ParsePlace(string(text))
	}
	return err
}
