// Package private lets a public type carry a part that only this module can reach.
//
// Go has no visibility between a package and the whole world. A type that embeds a
// [Part], under a name that is not exported, shows its users nothing of it.
package private

// Part holds a value for the type that embeds it.
type Part[T any] struct{ value T }

func (p *Part[T]) part() *Part[T] { return p }

// Holder is a pointer to a type that embeds a [Part].
type Holder[T any] interface{ part() *Part[T] }

// Of returns what a holder carries.
func Of[T any](holder Holder[T]) T { return holder.part().value }

// New returns a holder of type H that carries a value, and is otherwise zero.
func New[H, T any, P interface {
	*H
	Holder[T]
}](value T) *H {
	holder := new(H)
	P(holder).part().value = value
	return holder
}
