package main

import (
	"fmt"
	"slices"
)

// A register is virtual until it is allocated.
type register struct {
	class       *registerClass
	number      int
	first, last int       // the instructions that it lives between
	twin        *register // a copy's source, whose number would make the copy idle
}

type registerClass struct {
	name    string
	numbers []int
}

// An instruction is a line of assembly, once its registers have numbers.
type instruction struct {
	registers     []*register
	text          func() string // gives "" for a line that is not needed
	label, target string
}

// allocate numbers the registers of a function by a linear scan. That suffices
// because a kernel's control flow is nested loops and branches, and no register is
// read before the line that first sets it.
func allocate(code []instruction) error {
	var all []*register
	labels := map[string]int{}
	for at, i := range code {
		for _, r := range i.registers {
			if r.first == 0 {
				r.first = at + 1
				all = append(all, r)
			}
			r.last = at + 1
		}
		if i.label != "" {
			labels[i.label] = at + 1
		}
		// What a loop reads from before it must last for all its trips.
		if top, loops := labels[i.target]; loops {
			for _, r := range all {
				if r.first < top && r.last >= top {
					r.last = at + 1
				}
			}
		}
	}
	var live []*register
	for _, r := range all {
		hasEnded := func(other *register) bool { return other.last <= r.first && other.first < r.first }
		live = slices.DeleteFunc(live, hasEnded)
		choices := r.class.numbers
		if r.twin != nil {
			choices = append([]int{r.twin.number}, choices...)
		}
		free := slices.IndexFunc(choices, func(number int) bool {
			holds := func(other *register) bool { return other.class == r.class && other.number == number }
			return !slices.ContainsFunc(live, holds)
		})
		if free < 0 {
			return fmt.Errorf("it needs more than %d %s registers", len(r.class.numbers), r.class.name)
		}
		r.number = choices[free]
		live = append(live, r)
	}
	return nil
}
