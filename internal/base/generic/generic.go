// Package generic holds the few small functions that Go's library lacks.
package generic

// Pick returns yes if the condition holds, and otherwise no.
func Pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// Map returns what convert makes of each element.
func Map[T, U any](list []T, convert func(T) U) []U {
	converted := make([]U, len(list))
	for i, element := range list {
		converted[i] = convert(element)
	}
	return converted
}

// CeilDiv returns a/b rounded up, for a ≥ 0 and b > 0.
func CeilDiv(a, b int) int { return (a + b - 1) / b }

// RoundUp returns the least multiple of a number that is at least a.
func RoundUp(a, multiple int) int { return CeilDiv(a, multiple) * multiple }
