package jinja

import (
	"regexp"
	"strings"
)

var (
	// fieldPattern matches a name, the attributes and items that follow it, a conversion and a spec.
	fieldPattern = regexp.MustCompile(
		`^\{([^{}.\[!:]*)((?:\.[^{}.\[!:]+|\[[^\]]+\])*)(?:!([sra]))?(?::((?:[^{}]|\{[^{}]*\})*))?\}`)
	accessPattern = regexp.MustCompile(`^(?:\.([^.\[]+)|\[([^\]]+)\])`)
	// specPattern matches a fill, an alignment, a sign, #, 0, a width, a grouping, a precision and a verb.
	specPattern = regexp.MustCompile(`^(?:((?s).)?([<>=^]))?([-+ ]?)(#?)(0?)(\d*)([,_]?)(\.\d+)?([a-zA-Z%]?)$`)
)

// braceFormatter is one call of the method format.
type braceFormatter struct {
	r          *renderer
	positional []any
	named      *dict
	automatic  int  // how many fields had no name
	isManual   bool // whether a field had a number
}

func formatMethod(r *renderer, subject any, args arguments) any {
	f := braceFormatter{r: r, positional: args.positional, named: r.keywordDict(args)}
	return f.format(subject.(str))
}

func formatMapMethod(r *renderer, subject any, args arguments) any {
	named, ok := args.bindInOrder(required("mapping"))[0].(*dict)
	if !ok {
		unsupported("format_map with anything but a dict")
	}
	f := braceFormatter{r: r, named: named}
	return f.format(subject.(str))
}

func (f *braceFormatter) format(rest str) str {
	refuseMarkup(rest, "format")
	f.r.decode(rest.text)
	b := f.r.newBuilder()
	for {
		at := strings.IndexAny(rest.text, "{}")
		if at < 0 {
			b.write(rest)
			return b.str()
		}
		b.write(rest.cut(0, at))
		rest = rest.from(at)
		if strings.HasPrefix(rest.text, "{{") || strings.HasPrefix(rest.text, "}}") {
			b.write(rest.cut(0, 1))
			rest = rest.from(2)
		} else {
			rest = rest.from(f.writeField(b, rest))
		}
	}
}

// writeField returns the length of the field at which format starts.
func (f *braceFormatter) writeField(b *builder, format str) int {
	field := fieldPattern.FindStringSubmatch(format.text[:min(len(format.text), maxField)])
	if field == nil {
		fail("the field at %.20q is malformed, or longer than %d bytes", format.text, maxField)
	}
	f.r.step(patternSteps * len(field[0]))
	name := field[1]
	accesses := field[2]
	conversion := field[3]
	specText := field[4]
	if name == "" && accesses != "" {
		fail("the field %.40q of the format needs a number or a name", field[0])
	}
	value := f.access(f.argument(name), accesses)
	if conversion != "" {
		value = f.r.convert(conversion[0], value)
	}
	if specText == "" {
		f.r.writeStr(b, value)
	} else {
		end := len(field[0]) - len("}")
		spec := f.format(format.cut(end-len(specText), end))
		f.r.writeWithSpec(b, spec, value)
	}
	return len(field[0])
}

func isDecimal(text string) bool {
	return text != "" && strings.TrimLeft(text, "0123456789") == ""
}

func (f *braceFormatter) argument(name string) any {
	var index int
	switch {
	case name == "":
		index = f.automatic
		f.automatic++
	case isDecimal(name):
		index = parseCount(name)
		f.isManual = true
	default:
		return f.r.wantMember(f.named, name)
	}
	if f.isManual && f.automatic > 0 {
		fail("the format has fields both with and without numbers")
	}
	if index >= len(f.positional) {
		fail("the format has more fields than there are values")
	}
	return f.positional[index]
}

func (f *braceFormatter) access(value any, accesses string) any {
	for accesses != "" {
		found := accessPattern.FindStringSubmatch(accesses)
		if attribute := found[1]; attribute != "" {
			value = f.r.attribute(value, attribute)
		} else {
			value = f.r.item(value, f.r.indexOrKey(found[2]))
		}
		accesses = accesses[len(found[0]):]
	}
	return value
}

func (r *renderer) indexOrKey(text string) any {
	if isDecimal(text) {
		return int64(parseCount(text))
	}
	return r.newStr(text, untrusted)
}

func (r *renderer) parseSpec(text str, forNumber bool) formatSpec {
	if len(text.text) > maxField {
		exceed("a format specification is longer than %d bytes", maxField)
	}
	r.step(patternSteps * len(text.text))
	found := specPattern.FindStringSubmatch(text.text)
	if found == nil {
		fail("the format specification %.40q is malformed or not supported", text.text)
	}
	fill := found[1]
	align := found[2]
	padsWithZeros := found[5] != ""
	precision := found[8]
	verb := found[9]
	spec := formatSpec{
		fill: space, align: '<', sign: found[3], alternate: found[4] != "",
		width: parseCount(found[6]), grouping: found[7], precision: -1,
	}
	if fill != "" {
		spec.fill = text.cut(0, len(fill))
	} else if padsWithZeros {
		spec.fill = zero
	}
	switch {
	case align != "":
		spec.align = align[0]
	case forNumber && padsWithZeros:
		spec.align = '='
	case forNumber:
		spec.align = '>'
	}
	if precision != "" {
		spec.precision = parseCount(precision[1:])
	}
	if verb != "" {
		spec.verb = verb[0]
	}
	return spec
}

func (r *renderer) writeWithSpec(b *builder, specText str, value any) {
	if specText.text == "" {
		r.writeStr(b, value)
		return
	}
	spec := r.parseSpec(specText, isNumber(value))
	s, isStr := value.(str)
	n, isInt := asInt(value)
	if isInt && spec.verb == 0 {
		spec.verb = 'd'
	}
	isForNumbers := spec.sign != "" || spec.alternate || spec.grouping != "" || spec.align == '='
	switch {
	case isStr && !isForNumbers && (spec.verb == 0 || spec.verb == 's'):
		r.writeFormattedStr(b, spec, s)
	case isInt && spec.precision < 0 && bases[spec.verb] != 0:
		r.writeFormattedInt(b, spec, n)
	case isNumber(value) && (spec.verb == 0 || strings.IndexByte("eEfFgG%", spec.verb) >= 0):
		r.writeFormattedFloat(b, spec, wantFloat(value))
	default:
		unsupported("the format %.40q for a value of type %s", specText.text, typeName(value))
	}
}
