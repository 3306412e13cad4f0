package device

import (
	"fmt"
	"slices"
	"strings"
)

// Precision says how much accuracy a device may trade for speed.
type Precision int

const (
	// Normal is float32, by any algorithm that stays within 1e-4 of the
	// largest output.
	Normal Precision = iota
	// High is plain float32 throughout: no Winograd convolution, and no
	// products that a matrix unit does in parts.
	High
	// Low allows int8 or half precision where a device has kernels for them.
	// It needs no calibration. On the CPU, the trained models that are tested
	// keep a cosine of 0.99, and their perplexity within 2%.
	Low
)

var precisionNames = []string{"normal", "high", "low"}

// ParsePrecision reads "high", "normal" or "low".
func ParsePrecision(text string) (Precision, error) {
	i := slices.Index(precisionNames, strings.ToLower(text))
	if i < 0 {
		return Normal, fmt.Errorf("precision %q: want high, normal or low", text)
	}
	return Precision(i), nil
}

func (p Precision) String() string {
	if p < Normal || p > Low {
		return fmt.Sprintf("Precision(%d)", int(p))
	}
	return precisionNames[p]
}

// MarshalText writes what [Precision.String] does.
func (p Precision) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads what [ParsePrecision] does.
func (p *Precision) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePrecision(string(text))
	return err
}
