package jinja

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

func (r *renderer) importVariables(variables map[string]any) map[string]any {
	values := make(map[string]any, len(variables))
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		r.allocate(1, entrySize)
		values[name] = importer{r, name}.value(variables[name])
	}
	return values
}

// importer turns the Go value of one variable into a template's.
type importer struct {
	*renderer
	name string
}

func (im importer) value(v any) any {
	im.descend()
	defer im.ascend()
	switch v := v.(type) {
	case nil, bool, float64:
		return v
	case int, int8, int16, int32, int64:
		return reflect.ValueOf(v).Int()
	case string:
		return im.str(v, untrusted)
	case Trusted:
		return im.str(string(v), trusted)
	case []any:
		return importList(im, v)
	case []Object:
		return importList(im, v)
	case Object:
		d := im.newDict()
		for _, member := range v {
			im.put(d, im.str(member.Key, untrusted), im.value(member.Value))
		}
		return d
	case map[string]any:
		// This is the order that encoding/json gives, but Trusted and Object keep their meaning inside.
		var members Object
		for _, key := range slices.Sorted(maps.Keys(v)) {
			members = append(members, Member{key, v[key]})
		}
		return im.value(members)
	case json.RawMessage:
		return im.json(v)
	}
	encoded, err := json.Marshal(v)
	im.check(err)
	return im.json(encoded)
}

func importList[T any](im importer, list []T) *sequence {
	im.allocate(len(list), itemSize)
	items := make([]any, len(list))
	for i, item := range list {
		items[i] = im.value(item)
	}
	return newList(items)
}

// MarshalJSON keeps an Object a dict when it is inside a value that is read from its JSON. Trust is lost there.
func (o Object) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(o))
	for i, member := range o {
		single, err := json.Marshal(map[string]any{member.Key: member.Value})
		if err != nil {
			return nil, err
		}
		members[i] = single[1 : len(single)-1]
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), nil
}

func (im importer) check(err error) {
	if err != nil {
		fail("the variable %.40q: %w", im.name, err)
	}
}

func (im importer) str(text string, mark byte) str {
	s := im.newStr(text, mark)
	if !utf8.ValidString(text) {
		fail("the variable %.40q holds text that is not valid UTF-8", im.name)
	}
	return s
}

func (im importer) json(encoded json.RawMessage) any {
	if encoded == nil {
		return nil
	}
	// The decoder's buffer can grow to twice the input.
	im.allocate(len(encoded), 2)
	im.step(len(encoded) / runesPerStep)
	defer im.release(len(encoded), 2)
	if !utf8.Valid(encoded) || hasLoneSurrogate(encoded) {
		fail("the variable %.40q holds text that is not valid Unicode", im.name)
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	value := im.jsonValue(decoder)
	if len(bytes.Trim(encoded[decoder.InputOffset():], " \t\r\n")) > 0 {
		fail("the variable %.40q has more after its JSON value", im.name)
	}
	return value
}

// jsonEscape matches an escaped backslash, a pair of surrogates or, as its group, one surrogate.
var jsonEscape = regexp.MustCompile(`(?i)\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))`)

// hasLoneSurrogate finds what encoding/json would silently replace.
func hasLoneSurrogate(encoded []byte) bool {
	for {
		found := jsonEscape.FindSubmatchIndex(encoded)
		if found == nil {
			return false
		}
		if found[2] >= 0 {
			return true
		}
		encoded = encoded[found[1]:]
	}
}

func (im importer) jsonToken(decoder *json.Decoder) json.Token {
	im.step(10)
	t, err := decoder.Token()
	im.check(err)
	return t
}

func (im importer) jsonValue(decoder *json.Decoder) any {
	im.descend()
	defer im.ascend()
	switch t := im.jsonToken(decoder).(type) {
	case string:
		return im.newStr(t, untrusted)
	case json.Number:
		return im.jsonNumber(string(t))
	case json.Delim:
		if t == '[' {
			return im.jsonArray(decoder)
		}
		return im.jsonObject(decoder)
	default:
		return t
	}
}

func (im importer) jsonArray(decoder *json.Decoder) *sequence {
	var items []any
	for decoder.More() {
		items = im.appendItem(items, im.jsonValue(decoder))
	}
	im.jsonToken(decoder)
	return newList(items)
}

func (im importer) jsonObject(decoder *json.Decoder) *dict {
	d := im.newDict()
	for decoder.More() {
		key := im.jsonValue(decoder)
		im.put(d, key, im.jsonValue(decoder))
	}
	im.jsonToken(decoder)
	return d
}

func (im importer) jsonNumber(text string) any {
	if len(text) > maxDigits {
		exceed("the variable %.40q holds a number of more than %d digits", im.name, maxDigits)
	}
	if strings.ContainsAny(text, ".eE") {
		x, _ := im.parseFloat(text)
		return x
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	im.allocate(len(text), 1)
	im.step(len(text))
	n, _ := new(big.Int).SetString(text, 10)
	return n
}
