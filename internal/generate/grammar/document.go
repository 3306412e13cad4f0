package grammar

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/skiff/skiff/internal/base/plainjson"
)

// A value is a part of a JSON document. Unlike those of encoding/json, it keeps the order of an
// object's members, the digits of a number, and its own place.
type value struct {
	// token is nil, a bool, a string, a json.Number, or the json.Delim that opens it.
	token json.Token
	// items are those of an array, or the members of an object.
	items  []*value
	byName map[string]*value

	parent *value
	// name is its name or its index in its parent.
	name string
	// number tells it from the others.
	number int32
}

const (
	objectOpening = json.Delim('{')
	arrayOpening  = json.Delim('[')
)

func readDocument(data []byte) (*value, error) {
	if len(data) > maxSchemaBytes {
		return nil, fmt.Errorf("it has %d bytes, over the limit of %d", len(data), maxSchemaBytes)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	var checked json.RawMessage
	if err := plainjson.Decode(data, &checked); err != nil {
		return nil, err
	}
	r := &documentReader{decoder: json.NewDecoder(bytes.NewReader(checked))}
	r.decoder.UseNumber()
	return r.read(1)
}

type documentReader struct {
	decoder *json.Decoder
	count   int32
}

func (r *documentReader) read(depth int) (*value, error) {
	r.count++
	if r.count > maxValues {
		return nil, fmt.Errorf("it is over the limit of %d JSON values", maxValues)
	}
	if depth > maxSchemaDepth {
		return nil, fmt.Errorf("it is nested deeper than the limit of %d levels", maxSchemaDepth)
	}
	token, err := r.decoder.Token()
	v := &value{token: token, number: r.count}
	if err != nil || v.isScalar() {
		return v, err
	}
	for r.decoder.More() {
		name, err := r.nextName(v)
		if err != nil {
			return nil, err
		}
		item, err := r.read(depth + 1)
		if err != nil {
			return nil, err
		}
		v.add(name, item)
	}
	_, err = r.decoder.Token()
	return v, err
}

func (r *documentReader) nextName(parent *value) (string, error) {
	if parent.token == arrayOpening {
		return strconv.Itoa(len(parent.items)), nil
	}
	token, err := r.decoder.Token()
	name, _ := token.(string)
	return name, err
}

// add lets the last member of a name win, as other readers of JSON do.
func (v *value) add(name string, item *value) {
	item.parent, item.name = v, name
	if v.token == arrayOpening {
		v.items = append(v.items, item)
		return
	}
	if earlier := v.byName[name]; earlier != nil {
		*earlier = *item
		return
	}
	if v.byName == nil {
		v.byName = map[string]*value{}
	}
	v.byName[name] = item
	v.items = append(v.items, item)
}

// get returns a member or an item, or nil. It takes a nil value too.
func (v *value) get(name string) *value {
	if v == nil {
		return nil
	}
	if v.token != arrayOpening {
		return v.byName[name]
	}
	index, err := strconv.Atoi(name)
	if err != nil || index < 0 || index >= len(v.items) {
		return nil
	}
	return v.items[index]
}

func (v *value) isScalar() bool { return v.token != objectOpening && v.token != arrayOpening }

var (
	escapePointer   = strings.NewReplacer("~", "~0", "/", "~1")
	unescapePointer = strings.NewReplacer("~0", "~", "~1", "/")
)

// pointer returns its place in the document, as a JSON Pointer.
func (v *value) pointer() string {
	var path []string
	for ; v.parent != nil; v = v.parent {
		path = append(path, fmt.Sprintf("%.60s", escapePointer.Replace(v.name)))
	}
	path = append(path, "#")
	slices.Reverse(path)
	return strings.Join(path, "/")
}

// resolve returns the schema that a "$ref" names.
func (v *value) resolve() *value {
	base := v.parent
	for base.parent != nil && base.id() == "" {
		base = base.parent
	}
	address, fragment, _ := strings.Cut(v.asString(), "#")
	fragment, err := url.PathUnescape(fragment)
	isPointer := fragment == "" || fragment[0] == '/'
	if err != nil || !isPointer || address != "" && address != base.id() {
		refuseAt(v, `"$ref" cannot be enforced for %.100q: want a local pointer, like "#/$defs/Name"`, v.token)
	}
	target := base
	for _, name := range strings.Split(fragment, "/")[1:] {
		target = target.get(unescapePointer.Replace(name))
	}
	if target == nil {
		refuseAt(v, "the schema has nothing at %.100q", v.token)
	}
	return target
}

// id returns the address that a schema gives itself, if any. References within it start from it.
func (v *value) id() string {
	id := v.get("$id")
	if id == nil {
		return ""
	}
	text, _ := id.token.(string)
	address, _, _ := strings.Cut(text, "#")
	return address
}

func (v *value) asString() string {
	text, ok := v.token.(string)
	if !ok {
		refuseAt(v, "want a string")
	}
	return text
}

func (v *value) asBool() bool {
	truth, ok := v.token.(bool)
	if !ok {
		refuseAt(v, "want true or false")
	}
	return truth
}

// asList returns no items for a nil value.
func (v *value) asList() []*value { return v.itemsOf(arrayOpening, "want a list") }

// asMembers returns no members for a nil value.
func (v *value) asMembers() []*value { return v.itemsOf(objectOpening, "want an object") }

func (v *value) itemsOf(opening json.Delim, complaint string) []*value {
	if v == nil {
		return nil
	}
	if v.token != opening {
		refuseAt(v, "%s", complaint)
	}
	return v.items
}

// maxNumberSize bounds both the characters and the exponent of a number, and so the work of making it exact.
const maxNumberSize = 400

func (v *value) asNumber(work *budget) *big.Rat {
	number, ok := v.token.(json.Number)
	if !ok {
		refuseAt(v, "want a number")
	}
	_, exponentDigits, _ := strings.Cut(strings.ToLower(string(number)), "e")
	exponent, _ := strconv.Atoi(exponentDigits) // this is the nearest int if it is too large
	_, err := number.Float64()
	if err != nil || len(number) > maxNumberSize || exponent < -maxNumberSize || exponent > maxNumberSize {
		refuseAt(v, "the number is beyond the limits of float64")
	}
	work.spend(10 + len(number) + max(exponent, -exponent))
	exact, _ := new(big.Rat).SetString(string(number))
	return exact
}

// asCount returns at most unlimited.
func (v *value) asCount(work *budget) int32 {
	n := v.asNumber(work)
	if !n.IsInt() || n.Sign() < 0 {
		refuseAt(v, "want a whole number that is not negative")
	}
	if n.Cmp(big.NewRat(unlimited, 1)) > 0 {
		return unlimited
	}
	return int32(n.Num().Int64())
}
