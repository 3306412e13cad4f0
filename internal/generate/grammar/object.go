package grammar

import "strings"

// An object is the phrase of a JSON object. Its properties come in order, and then any extras.
//
// It keeps to the white space that it has begun with. From its second member on, all from the comma
// to the value is therefore forced, where the name is.
type object struct {
	properties []property
	extras     []extra
	size       span
	// names holds those of all the listed properties, which no extra may take.
	names *spellings
	// room is how many extras there can be at least, counted up to the least size.
	room int32
}

type property struct {
	key        *literals
	value      *choice
	isRequired bool
	// requiredAfter counts the required properties that follow.
	requiredAfter int32
}

// An extra is a kind of member whose names are not listed.
type extra struct {
	key   lexeme
	value *choice
	room  int32
}

// These are the steps of objects and arrays.
const (
	beforeOpening = iota
	afterOpening
	afterFirstGap
	beforeMember
	afterKey
	afterColon
	afterValue
	afterComma
	afterNewIndent
	beforeClosing
	afterClosing
)

func (at place) withStep(step int32) place {
	at.step = step
	return at
}

// moves has in a place's index the member being read, or else the first that may come. Extras are
// numbered after the properties.
func (o *object) moves(at place, list []move) ([]move, bool) {
	switch at.step {
	case beforeOpening:
		list = append(list, moveTo(openBrace, place{step: afterOpening, taken: o.names}))
	case afterOpening:
		list = append(list, recordingMoveTo(anyGap, nil, at.withStep(afterFirstGap)))
	case afterFirstGap:
		if strings.HasPrefix(at.recorded, "\n") {
			at.indent = gaps[at.recorded]
		}
		list = o.appendKeys(at, list)
		if o.canClose(at) {
			list = append(list, moveTo(closeBrace, place{step: afterClosing}))
		}
	case afterNewIndent:
		at.indent = gaps[at.recorded]
		list = o.appendKeys(at, list)
	case beforeMember:
		list = o.appendKeys(at, list)
	case afterKey:
		list = appendColons(at, list)
	case afterColon:
		list = append(list, moveTo(o.valueOf(at.index), at.withStep(afterValue)))
	case afterValue:
		list = o.appendSeparators(at, list)
	case afterComma:
		if at.indent == nil {
			return append(list, recordingMoveTo(anyGap, nil, at.withStep(afterNewIndent))), false
		}
		list = append(list, moveTo(at.indent, at.withStep(beforeMember)))
	case beforeClosing:
		list = append(list, moveTo(closeBrace, place{step: afterClosing}))
	}
	return list, at.step == afterClosing
}

func (o *object) valueOf(member int32) *choice {
	if int(member) < len(o.properties) {
		return o.properties[member].value
	}
	return o.extras[int(member)-len(o.properties)].value
}

func appendColons(at place, list []move) []move {
	for _, colon := range colons {
		if at.colon == nil || at.colon == colon {
			then := at.withStep(afterColon)
			then.colon = colon
			list = append(list, moveTo(colon, then))
		}
	}
	return list
}

func (o *object) appendSeparators(at place, list []move) []move {
	if wasExtra := int(at.index) >= len(o.properties); wasExtra {
		at.taken = at.taken.with(at.recorded)
	}
	at.index++
	at.count = o.size.after(at.count)
	if hasMore := len(o.appendKeys(at, list)) > len(list); hasMore {
		list = append(list, moveTo(comma, at.withStep(afterComma)))
	}
	if o.canClose(at) {
		list = append(list, moveTo(anyGap, place{step: beforeClosing}))
	}
	return list
}

// appendKeys appends the keys after which the object can still come to its size.
func (o *object) appendKeys(at place, list []move) []move {
	then := at.withStep(afterKey)
	then.recorded = ""
	listed := int32(len(o.properties))
	for then.index = at.index; then.index < listed; then.index++ {
		p := &o.properties[then.index]
		fewest := at.count + 1 + p.requiredAfter
		most := at.count + listed - then.index + o.room
		if fewest <= o.size.most && most >= o.size.least {
			list = append(list, moveTo(p.key, then))
		}
		if p.isRequired {
			return list
		}
	}
	if at.count == o.size.most || at.count+o.room < o.size.least {
		return list
	}
	for i, e := range o.extras {
		if at.taken.canAvoid(e.key, cursor{}) {
			then.index = listed + int32(i)
			list = append(list, recordingMoveTo(e.key, at.taken, then))
		}
	}
	return list
}

func (o *object) canClose(at place) bool {
	if int(at.index) < len(o.properties) {
		next := &o.properties[at.index]
		if next.isRequired || next.requiredAfter > 0 {
			return false
		}
	}
	return at.count >= o.size.least
}
