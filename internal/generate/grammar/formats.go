package grammar

import (
	"fmt"
	"strings"
	"sync"
)

// A format is the strings of a JSON Schema format that common validators and parsers all take.
type format struct {
	automaton func() *automaton
	longest   int32
}

// newFormat compiles its pattern on first use.
func newFormat(pattern string, longest int32) *format {
	compile := func() *automaton { return compilePattern(pattern, wholeText, newBudget()) }
	return &format{sync.OnceValue(compile), longest}
}

// RFC 3339, without leap seconds and the year 0, which Go and Python refuse.
const (
	monthAndDay = `(0[13578]|1[02])-(0[1-9]|[12]\d|3[01])|(0[469]|11)-(0[1-9]|[12]\d|30)|02-(0[1-9]|1\d|2[0-8])`
	byFour      = `(0[48]|[2468][048]|[13579][26])`
	leapYear    = `(\d\d` + byFour + `|` + byFour + `00)`
	date        = `(?!0000)(\d{4}-(` + monthAndDay + `)|` + leapYear + `-02-29)`
	hourMinute  = `([01]\d|2[0-3]):[0-5]\d`
	timeOfDay   = hourMinute + `:[0-5]\d(\.\d{1,9})?(Z|[+-]` + hourMinute + `)`

	amount       = `\d{1,9}`
	seconds      = amount + `S`
	minutes      = amount + `M(` + seconds + `)?`
	hours        = amount + `H(` + minutes + `)?`
	days         = amount + `D`
	months       = amount + `M(` + days + `)?`
	years        = amount + `Y(` + months + `)?`
	durationTime = `T(` + hours + `|` + minutes + `|` + seconds + `)`
	duration     = `P((` + years + `|` + months + `|` + days + `)(` + durationTime + `)?|` + durationTime +
		`|` + amount + `W)`
)

// RFC 1123 and RFC 5321. An address has no quoted part, and its domain has a dot.
const (
	label       = `[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?`
	hostname    = label + `(\.` + label + `)*`
	atom        = "[\\w!#$%&'*+/=?^`{|}~-]+"
	email       = `(?=[^@]{1,64}@)` + atom + `(\.` + atom + `)*@` + label + `(\.` + label + `)+`
	longestHost = 253
	longestMail = 254
)

// RFC 3986. A host's name has no escapes.
const (
	octet         = `(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
	ipv4          = octet + `(\.` + octet + `){3}`
	hexDigit      = `[0-9a-fA-F]`
	percent       = `%` + hexDigit + `{2}`
	pathCharacter = `([\w.~!$&'()*+,;=:@-]|` + percent + `)`
	segments      = `(/` + pathCharacter + `*)*`
	userInfo      = `(([\w.~!$&'()*+,;=:-]|` + percent + `)+@)?`
	queryAndMore  = `(\?(` + pathCharacter + `|[/?])*)?(#(` + pathCharacter + `|[/?])*)?`
	scheme        = `[a-zA-Z][a-zA-Z0-9+.-]*:`
	rootlessPath  = pathCharacter + `+` + segments
)

const base64Digit = `[A-Za-z0-9+/]`

func ipv6() string {
	const group = hexDigit + `{1,4}`
	const lastTwo = `(` + group + `:` + group + `|` + ipv4 + `)`
	upTo := func(groups int) string { // before the "::"
		if groups == 0 {
			return ""
		}
		return fmt.Sprintf(`((%s:){0,%d}%s)?`, group, groups-1, group)
	}
	options := []string{`(` + group + `:){6}` + lastTwo, upTo(6) + `::` + group, upTo(7) + `::`}
	for before := range 6 {
		options = append(options, fmt.Sprintf(`%s::(%s:){%d}%s`, upTo(before), group, 5-before, lastTwo))
	}
	return `(` + strings.Join(options, "|") + `)`
}

func uuid(version, variant string) *format {
	const pattern = `%[1]s{8}-%[1]s{4}-%[2]s%[1]s{3}-%[3]s%[1]s{3}-%[1]s{12}`
	return newFormat(fmt.Sprintf(pattern, hexDigit, version, variant), unlimited)
}

// formats has those of JSON Schema, and some more that pydantic and zod write. Nil constrains nothing.
var formats = sync.OnceValue(func() map[string]*format {
	networkPath := `//(` + userInfo + `([\w.~-]+|\[` + ipv6() + `\])(:\d{1,5})?` + segments + `|/` + rootlessPath + `)`
	uri := scheme + `(` + networkPath + `|/|/?` + rootlessPath + `)` + queryAndMore
	relative := `(` + networkPath + `|/(` + rootlessPath + `)?|(?![^/?#]*:)` + rootlessPath + `)?` + queryAndMore
	const pointer = `(/([^/~]|~[01])*)*`

	all := map[string]*format{
		"date":                  newFormat(date, unlimited),
		"time":                  newFormat(timeOfDay, unlimited),
		"date-time":             newFormat(date+"T"+timeOfDay, unlimited),
		"duration":              newFormat(duration, unlimited),
		"email":                 newFormat(email, longestMail),
		"hostname":              newFormat(hostname, longestHost),
		"ipv4":                  newFormat(ipv4, unlimited),
		"ipv6":                  newFormat(ipv6(), unlimited),
		"ipvanyaddress":         newFormat(ipv4+"|"+ipv6(), unlimited),
		"uri":                   newFormat(uri, unlimited),
		"uri-reference":         newFormat(uri+"|"+relative, unlimited),
		"json-pointer":          newFormat(pointer, unlimited),
		"relative-json-pointer": newFormat(`(0|[1-9]\d{0,8})(#|`+pointer+`)`, unlimited),
		"uuid":                  uuid(hexDigit, hexDigit),
		"base64":                newFormat(fmt.Sprintf(`(%[1]s{4})*(%[1]s{2}==|%[1]s{3}=)?`, base64Digit), unlimited),
	}
	for _, version := range "1345678" {
		all["uuid"+string(version)] = uuid(string(version), `[89abAB]`)
	}
	// The international formats are written in ASCII.
	aliases := map[string]string{
		"idn-email": "email", "idn-hostname": "hostname", "iri": "uri", "iri-reference": "uri-reference",
		"url": "uri", "byte": "base64",
	}
	for alias, name := range aliases {
		all[alias] = all[name]
	}
	const annotations = "binary password path file-path directory-path enum int32 int64 float double"
	for name := range strings.FieldsSeq(annotations) {
		all[name] = nil
	}
	return all
})

// zodHostLength begins zod's pattern for host names. It would take too many states, and the format implies it.
const zodHostLength = `^(?=.{1,253}\.?$)`
