package grammar

// An array is the phrase of a JSON array.
type array struct {
	prefix []*choice
	rest   *choice
	size   span
	// unique stands in for the prefix and the rest, if no item may come twice.
	unique []lexeme
}

// moves has in a place's index how far the prefix has come.
func (a *array) moves(at place, list []move) ([]move, bool) {
	switch at.step {
	case beforeOpening:
		list = append(list, moveTo(openBracket, place{step: afterOpening}))
	case afterOpening:
		list = append(list, moveTo(anyGap, place{step: afterFirstGap}))
	case afterFirstGap:
		list = a.appendItems(at, list)
		if a.size.least == 0 {
			list = append(list, moveTo(closeBracket, place{step: afterClosing}))
		}
	case beforeMember:
		list = a.appendItems(at, list)
	case afterValue:
		list = a.appendSeparators(at, list)
	case afterComma:
		list = append(list, moveTo(anyGap, at.withStep(beforeMember)))
	case beforeClosing:
		list = append(list, moveTo(closeBracket, place{step: afterClosing}))
	}
	return list, at.step == afterClosing
}

func (a *array) appendItems(at place, list []move) []move {
	then := at.withStep(afterValue)
	switch {
	case at.count == a.size.most:
		return list
	case int(at.index) < len(a.prefix):
		then.index++
		return append(list, moveTo(a.prefix[at.index], then))
	case a.unique == nil:
		return append(list, moveTo(a.rest, then))
	}
	for _, item := range a.unique {
		if at.taken.canAvoid(item, cursor{}) {
			list = append(list, recordingMoveTo(item, at.taken, then))
		}
	}
	return list
}

func (a *array) appendSeparators(at place, list []move) []move {
	if a.unique != nil {
		at.taken = at.taken.with(at.recorded)
	}
	at.count = a.size.after(at.count)
	if hasMore := len(a.appendItems(at, list)) > len(list); hasMore {
		list = append(list, moveTo(comma, at.withStep(afterComma)))
	}
	if at.count >= a.size.least {
		list = append(list, moveTo(anyGap, place{step: beforeClosing}))
	}
	return list
}
