package jinja

import (
	"fmt"
	"strings"
	"time"
)

// dateLayouts has the directives of strftime that package time can write, in the C locale. Python's time has no
// zone, so that %z and %Z are empty.
var dateLayouts = map[byte]string{
	'a': "Mon", 'A': "Monday", 'b': "Jan", 'h': "Jan", 'B': "January",
	'd': "02", 'e': "_2", 'j': "002", 'm': "01", 'y': "06", 'Y': "2006",
	'H': "15", 'I': "03", 'M': "04", 'S': "05", 'p': "PM", 'P': "pm",
	'c': "Mon Jan _2 15:04:05 2006", 'D': "01/02/06", 'x': "01/02/06", 'F': "2006-01-02",
	'R': "15:04", 'T': "15:04:05", 'X': "15:04:05", 'r': "03:04:05 PM",
	'z': "", 'Z': "", 'n': "\n", 't': "\t", '%': "%",
}

func strftimeFunction(r *renderer, _ any, args arguments) any {
	format := wantStr(args.bind(required("format"))[0])
	b := r.newBuilder()
	for {
		at := strings.IndexByte(format.text, '%')
		if at < 0 {
			b.write(format)
			return b.str()
		}
		b.write(format.cut(0, at))
		format = format.from(at)
		r.step(10)
		text, length := formatDate(r.now, format.text)
		mark := trusted
		if strings.IndexByte(format.marks[:length], untrusted) >= 0 {
			mark = untrusted
		}
		b.writeMarked(text, mark)
		format = format.from(length)
	}
}

// formatDate applies the directive at which format starts, and returns its length too.
func formatDate(now time.Time, format string) (string, int) {
	if len(format) > 2 && format[1] == '-' && strings.IndexByte("dejmyHIMS", format[2]) >= 0 {
		padded := now.Format(dateLayouts[format[2]])
		last := len(padded) - 1
		return strings.TrimLeft(padded[:last], "0 ") + padded[last:], 3
	}
	if len(format) > 1 {
		if layout, ok := dateLayouts[format[1]]; ok {
			return now.Format(layout), 2
		}
		switch format[1] {
		case 'f':
			return fmt.Sprintf("%06d", now.Nanosecond()/1000), 2
		case 'w':
			return fmt.Sprintf("%d", now.Weekday()), 2
		case 'u':
			return fmt.Sprintf("%d", (now.Weekday()+6)%7+1), 2
		}
	}
	unsupported("the date format %.3q", format)
	return "", 0
}
