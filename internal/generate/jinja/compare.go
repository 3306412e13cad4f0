package jinja

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"
)

// compare applies ==, !=, <, <=, >, >=, in or not in.
func (r *renderer) compare(operator string, left, right any) bool {
	switch operator {
	case "==":
		return r.equal(left, right)
	case "!=":
		return !r.equal(left, right)
	case "in":
		return r.contains(right, left)
	case "not in":
		return !r.contains(right, left)
	}
	order, ok := r.order(left, right)
	switch operator {
	case "<":
		return ok && order < 0
	case "<=":
		return ok && order <= 0
	case ">":
		return ok && order > 0
	}
	return ok && order >= 0
}

func (r *renderer) equal(left, right any) bool {
	switch left := left.(type) {
	case str:
		right, ok := right.(str)
		if !ok || len(left.text) != len(right.text) {
			return false
		}
		r.scan(left.text)
		return left.text == right.text
	case bool, int64, float64, *big.Int:
		if !isNumber(right) {
			return false
		}
		order, ok := r.orderNumbers(left, right)
		return ok && order == 0
	case undefined:
		return isUndefined(right)
	case *sequence:
		right, ok := right.(*sequence)
		return ok && r.equalSequences(left, right)
	case *dict:
		right, ok := right.(*dict)
		return ok && r.equalDicts(left, right)
	case intRange:
		right, ok := right.(intRange)
		return ok && r.equalItems(r.collect(left), r.collect(right))
	case function:
		if _, ok := right.(function); ok {
			unsupported("comparing two functions")
		}
		return false
	}
	return left == right
}

func (r *renderer) equalSequences(left, right *sequence) bool {
	if left == right {
		return true
	}
	if left.isView() && right.isView() {
		refuseSets(left, right)
	}
	return left.kind == right.kind && r.equalItems(left.items, right.items)
}

func (r *renderer) equalItems(left, right []any) bool {
	return slices.EqualFunc(left, right, r.equalNested)
}

func (r *renderer) equalNested(left, right any) bool {
	r.descend()
	defer r.ascend()
	return r.equal(left, right)
}

func (r *renderer) equalDicts(left, right *dict) bool {
	if left == right {
		return true
	}
	if len(left.entries) != len(right.entries) {
		return false
	}
	for _, e := range left.entries {
		value, ok := r.lookUp(right, e.hash)
		if !ok || !r.equalNested(e.value, value) {
			return false
		}
	}
	return true
}

// order returns the sign of left - right, or false if either is NaN.
func (r *renderer) order(left, right any) (int, bool) {
	if isNumber(left) && isNumber(right) {
		return r.orderNumbers(left, right)
	}
	switch left := left.(type) {
	case str:
		if right, ok := right.(str); ok {
			r.scan(left.text)
			return strings.Compare(left.text, right.text), true
		}
	case *sequence:
		if right, ok := right.(*sequence); ok && left.kind == right.kind && !left.isView() {
			return r.orderItems(left.items, right.items)
		}
	}
	refuseSets(left, right)
	requireDefined(left)
	requireDefined(right)
	fail("values of types %s and %s have no order", typeName(left), typeName(right))
	return 0, false
}

func (r *renderer) orderItems(left, right []any) (int, bool) {
	r.descend()
	defer r.ascend()
	for i := range min(len(left), len(right)) {
		if !r.equalNested(left[i], right[i]) {
			return r.order(left[i], right[i])
		}
	}
	return cmp.Compare(len(left), len(right)), true
}

func (r *renderer) orderNumbers(left, right any) (int, bool) {
	a, leftIsInt := asInt(left)
	b, rightIsInt := asInt(right)
	if leftIsInt && rightIsInt {
		return cmp.Compare(a, b), true
	}
	if isNaN(left) || isNaN(right) {
		return 0, false
	}
	// Python compares an int with a float exactly.
	return r.exact(left).Cmp(r.exact(right)), true
}

func isNaN(v any) bool {
	x, ok := v.(float64)
	return ok && math.IsNaN(x)
}

func (r *renderer) exact(number any) *big.Float {
	r.step(3)
	switch number := number.(type) {
	case float64:
		return big.NewFloat(number)
	case *big.Int:
		r.step(number.BitLen() / 64)
		return new(big.Float).SetInt(number)
	}
	return new(big.Float).SetInt64(wantInt(number))
}

func (r *renderer) contains(container, item any) bool {
	switch container := container.(type) {
	case str:
		part := wantStr(item)
		r.search(container.text, part.text)
		return strings.Contains(container.text, part.text)
	case *dict:
		return r.position(container, r.wantKey(item)) >= 0
	case *sequence:
		return slices.ContainsFunc(container.items, func(other any) bool { return r.equalNested(other, item) })
	}
	for other := range r.iterate(container).all {
		if r.equal(other, item) {
			return true
		}
	}
	return false
}
