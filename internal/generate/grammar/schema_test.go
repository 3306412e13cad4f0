package grammar

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	gotypes "github.com/google/jsonschema-go/jsonschema"
	"golang.org/x/text/encoding/unicode"
)

// keywordCases have texts that fit and texts that do not, parted by " | ".
var keywordCases = []struct{ schema, good, bad string }{
	{`{"type":"string","maxLength":1}`, `"" | "😀" | "\ud83d\uDE00" | "\u0041" | "\/" | "\n"`,
		`"ab" | "\ud83d" | "\ude00" | "\ud83d\u0041" | "\x" | "` + "\n\" | \"\xc3\" | \"\xed\xa0\x80\" | \"\xc0\xaf\""},
	{`{"type":"string","pattern":"^[a<é]$"}`, `"a" | "\u003c" | "\u00E9" | "é"`, `"\u0061" | "\u00e8" | "b"`},
	{`{"type":"integer"}`, `0 | -9223372036854775808 | 9223372036854775807`,
		`9223372036854775808 | 01 | -0 | 1.0 | 1e3`},
	{`{"type":"integer","maximum":18446744073709551615}`, `18446744073709551615`, `18446744073709551616`},
	{`{"type":"integer","minimum":1e30}`, "1" + strings.Repeat("0", 30), `1`},
	{`{"type":"number"}`, `-0.0 | 12e3 | 0E+0 | 1e-07 | 5e-324 | 1.7976931348623157e308`,
		`1.8e308 | 99e307 | 1. | .5 | +1`},
	{`{"type":"number","exclusiveMinimum":0,"exclusiveMaximum":1}`, `0.5 | 0.9999999999999999`,
		`0 | 0.0 | 1 | 0.99999999999999999 | 8.5e-1`},
	{`{"type":"number","minimum":1e-40,"maximum":2e-40}`, `1.5e-40`, `2.1e-40 | 0`},
	{`{"type":"number","multipleOf":0.25}`, `1 | -0.75 | 2.500`, `0.1 | 0.251`},
	{`{"type":"integer","multipleOf":3600}`, `0 | 86400`, `360`},
	{`{"type":"integer","minimum":1,"exclusiveMinimum":true}`, `2`, `1`},
	{`{"type":"string","enum":["a","bcd",1],"maxLength":2}`, `"a"`, `"bcd" | 1`},
	{`{"enum":[1.0,2.50]}`, `1 | 1.0 | 2.5`, `2`},
	{`{"enum":[[1],["a"],{"k":2}],"items":{"type":"string"}}`, `["a"] | {"k": 2}`, `[1] | {} | []`},
	{`{"properties":{"a":{},"b":{}}}`, `{} | {"b":1} | {"a":1,"b":1}`, `{"b":1,"a":1} | {"c":1} | {"a":1,"a":1} | 1`},
	{`{"properties":{"a":{"type":"null"}},"additionalProperties":true}`, `{"a":null,"ab":1,"":2}`,
		`{"a":1} | {"b":1,"a":null} | {"b":1,"b":1} | {"b":1,"\u0062":1}`},
	{`{"type":"object","required":["x"]}`, `{"x":1,"y":2}`, `{} | {"y":2}`},
	{`{"properties":{"a":{},"b":{},"c":{}},"required":["c"],"minProperties":2,"maxProperties":2}`,
		`{"a":1,"c":1} | {"b":1,"c":1}`, `{"c":1} | {"a":1,"b":1,"c":1}`},
	{`{"patternProperties":{"^a":{"type":"integer"},"b$":{"minimum":5}},"additionalProperties":{"type":"null"}}`,
		`{"a":1,"ab":5,"b":5.5,"c":null}`, `{"ab":1} | {"ab":5.5} | {"c":1}`},
	{`{"properties":{"u":{"not":{}},"r":{"$ref":"#/definitions/r"}},` +
		`"definitions":{"r":{"type":"object","properties":{"r":{"$ref":"#/definitions/r"}},"required":["r"]}}}`,
		`{}`, `{"u":1} | {"r":{}}`},
	{`{"items":[{"type":"null"},false],"additionalItems":true}`, `[] | [null]`, `[null,1]`},
	{`{"allOf":[{"properties":{"a":{"minimum":1}},"required":["a"]},{"properties":{"a":{"maximum":2},"b":{}}}]}`,
		`{"a":1,"b":0}`, `{"a":3} | {"b":0}`},
	{`{"$ref":"#/$defs/a~1b%20c","maximum":3,"$defs":{"a/b c":{"type":"integer"},"unused":{"if":{}}}}`, `3`, `4`},
	{`{"prefixItems":[{"type":"null"},{"$ref":"#/prefixItems/0"}]}`, `[null,null,1]`, `[null,1]`},
	{`{"oneOf":[{"type":"integer","maximum":0},{"type":"integer","minimum":1},{"format":"ipv4","type":"string"}]}`,
		`0 | 1 | "1.2.3.4"`, `0.5`},
	{`{"type":"object","oneOf":[{"properties":{"k":{"const":"a"}}},{"properties":{"k":{"const":"b"}}}]}`,
		`{"k":"a"} | {"k":"b"}`, `{}`},
	{`{"type":"object","oneOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"b":{}},"required":["b"]}]}`,
		`{"a":1} | {"b":1}`, `{"a":1,"b":1}`},
	{`{"uniqueItems":true,"items":{"type":["boolean","integer"]}}`, `[1,11,true,false]`, `[1,1] | [true,0,true]`},
	{`{"type":"string","x-a":{"if":1},"title":"","examples":[1],"discriminator":{},"format":"password"}`, `"a"`, `1`},
	{`{}`, strings.Repeat("[", 32) + strings.Repeat("]", 32), strings.Repeat("[", 33) + strings.Repeat("]", 33)},
	{`{}`, "{ \"a\": [ 1, 2 ] } | {\"a\": 1,\"b\": 2} | {\n  \"a\": [1,\n 2],\n  \"b\": {\"c\":1}\n}",
		"[1,  2] | [\n\n1] |  1 | 1  | [\n" + strings.Repeat(" ", 81) + `1] | {"a": 1,"b":2}`},
}

func TestKeywords(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range keywordCases {
		g := mustCompile(t, c.schema)
		for text := range strings.SplitSeq(c.good, " | ") {
			feed(t, g, text, random)
		}
		for text := range strings.SplitSeq(c.bad, " | ") {
			if fits(g, text) {
				t.Errorf("%s takes %s", c.schema, text)
			}
		}
		validate, err := newValidator(c.schema)
		for range 5 {
			answer, _ := sampler{random, 2}.generate(t, g, 20_000)
			if err == nil && validate(answer) != nil { // it reads only the latest draft
				t.Errorf("%s gives %s", c.schema, answer)
			}
		}
	}
}

func TestFormatsValidate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name := range formats() {
		schema := fmt.Sprintf(`{"type":"string","format":%q,"maxLength":80}`, name)
		g, validate := mustCompile(t, schema), mustValidator(t, schema)
		for range 10 {
			answer, _ := sampler{random, 50}.generate(t, g, 2000)
			if err := validate(answer); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestDatesFollowTheCalendar(t *testing.T) {
	g := mustCompile(t, `{"format":"date"}`)
	var dates []string
	for year := 1; year < 2500; year++ {
		dates = append(dates, fmt.Sprintf("%04d-02-29", year))
	}
	for monthAndDay := range 14 * 33 {
		dates = append(dates, fmt.Sprintf("2023-%02d-%02d", monthAndDay/33, monthAndDay%33))
	}
	for _, date := range dates {
		if _, err := time.Parse(time.DateOnly, date); fits(g, quote(date)) != (err == nil) {
			t.Errorf("%s: Go says %v", date, err)
		}
	}
}

func TestPatternsBesideFormats(t *testing.T) {
	// These have the lookaheads of the kind that zod writes.
	for _, c := range []struct{ format, pattern, good, bad string }{
		{"email", `^(?!\.)(?!.*\.\.)[\w'+.-]*[\w+-]@([a-z0-9][a-z0-9-]*\.)+[a-z]{2,}$`, "o'b.c@d.org", "a..b@d.org"},
		{"duration", `^P(?:\d+W|(?!.*W)(?=\d|T\d)(\d+D)?(T(?=\d)(\d+H)?)?)$`, "P1DT2H", "P1DT"},
		{"hostname", zodHostLength + `[a-z](?:[a-z-]{0,61}[a-z])?(?:\.[a-z]{1,63})*$`, "a-b.org", "a1.org"},
		{"nanoid", `^[\w-]{3}$`, "a-_", "a-"},
	} {
		g := mustCompile(t, encode(map[string]string{"type": "string", "format": c.format, "pattern": c.pattern}))
		if !fits(g, quote(c.good)) || fits(g, quote(c.bad)) {
			t.Errorf("%+v", c)
		}
	}
}

func TestSchemasOfGoTypes(t *testing.T) {
	type line struct {
		Count uint8    `json:"count" jsonschema:"how many"`
		Price *float64 `json:"price,omitempty"`
	}
	type order struct {
		ID    int64
		Lines []line
		Pair  [2]bool
		Notes map[string]string
		Other any
		Empty struct{}
	}
	schema, err := gotypes.ForType(reflect.TypeFor[order](), &gotypes.ForOptions{})
	if err != nil {
		t.Fatal(err)
	}
	g, random := mustCompile(t, encode(schema)), rand.New(rand.NewPCG(1, 2))
	feed(t, g, encode(order{ID: -1, Lines: []line{{255, new(1e21)}, {}}, Notes: map[string]string{"a": "<"}}), random)
	for range 20 {
		answer, _ := sampler{random, 50}.generate(t, g, 20_000)
		if err := json.Unmarshal([]byte(answer), &order{}); err != nil {
			t.Errorf("%s: %v", answer, err)
		}
	}
}

func TestSavedForms(t *testing.T) {
	const schema = "{\r\n\t\"const\": \"é\"\r\n}\r\n"
	inUTF16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(schema)
	for _, file := range []string{schema, "\ufeff" + schema, inUTF16} {
		if got := mustCompile(t, file).Start(testVocabulary()).Forced(); string(got) != `"é"` {
			t.Errorf("%q gives %s", file, got)
		}
	}
}

var refusalCases = []struct{ schema, want string }{
	{``, "malformed"},
	{`{} {}`, "malformed"},
	{"\ufeff{\"const\":\"\xff\"}", "not UTF-8"},
	{`[]`, "at #: want a schema"},
	{`{"type":"text"}`, `at #/type: "text" is no type`},
	{`{"minLength":-1}`, "at #/minLength: want a whole number"},
	{`{"required":true}`, "at #/required: want a list"},
	{`{"multipleOf":0}`, "at #/multipleOf: want a number above 0"},
	{`{"properties":{"a/b":{"if":{}}}}`, `at #/properties/a~1b: the keyword "if" cannot`},
	{`{"items":{"not":{"const":1}}}`, `at #/items: the keyword "not" cannot`},
	{`{"contains":{}}`, `"contains"`},
	{`{"dependentRequired":{}}`, `"dependentRequired"`},
	{`{"unevaluatedProperties":false}`, `"unevaluatedProperties"`},
	{`{"uniqueItems":true,"items":{"type":"object"}}`, `at #: the keyword "uniqueItems"`},
	{`{"oneOf":[{"type":"integer"},{"type":"number"}]}`, `at #: the keyword "oneOf"`},
	{`{"properties":{"a":{},"b":{}},"oneOf":[{"required":["a"]},{"required":["b"]}]}`, `"oneOf"`},
	{`{"format":"regex"}`, `"format" "regex"`},
	{`{"items":{"pattern":"(a)\\1"}}`, `at #/items/pattern: the backreference`},
	{`{"multipleOf":12345}`, `at #/multipleOf: "multipleOf" cannot`},
	{`{"$ref":"other.json"}`, `at #/$ref: "$ref" cannot`},
	{`{"$ref":"#/$defs/A"}`, `has nothing at "#/$defs/A"`},
	{`{"anyOf":[{"$ref":"#"},{}]}`, "leads back"},

	{`false`, "no value fits"},
	{`{"enum":[]}`, "no value fits"},
	{`{"type":"integer","minimum":0.1,"maximum":0.9}`, "no value fits"},
	{`{"type":"string","pattern":"^(aa)*$","minLength":3,"maxLength":3}`, "no value fits"},
	{`{"properties":{"a":{"$ref":"#"}},"required":["a"]}`, "no value fits"},
	{`{"uniqueItems":true,"items":{"enum":[1,1.0]},"minItems":2}`, "no value fits"},
	{`{"propertyNames":{"pattern":"^[ab]$"},"minProperties":3}`, "no value fits"},
	{`{"properties":{"a":{"minItems":2,"maxItems":1}},"required":["a"]}`, "at #/properties/a: no value fits"},
}

func TestRefusals(t *testing.T) {
	for _, c := range refusalCases {
		if _, err := FromSchema([]byte(c.schema)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.schema, err, c.want)
		}
	}
}

// numbered joins a format for each number below count with commas.
func numbered(count int, format string) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = strings.NewReplacer("$N", fmt.Sprint(i), "$M", fmt.Sprint(i+1)).Replace(format)
	}
	return strings.Join(parts, ",")
}

func TestLimits(t *testing.T) {
	for _, c := range []struct{ name, schema, want string }{
		{"size", strings.Repeat(" ", 1<<20) + "{}", "limit of 1048576"},
		{"values", `{"enum":[` + strings.Repeat("0,", 100_000) + `0]}`, "limit of 100000"},
		{"depth", strings.Repeat(`{"items":`, 200) + "{}" + strings.Repeat("}", 200), "limit of 200"},
		{"least", `{"minLength":1e9}`, "limit of 100000"},
		{"number", `{"minimum":1e-999999999}`, "limits of float64"},
		{"repeat", `{"pattern":"(a{100}){100}"}`, "limit of 1000"},
		{"pattern", `{"pattern":"` + strings.Repeat("a", 9000) + `"}`, "limit of 8192"},
		{"states", `{"pattern":"a[ab]{20}$"}`, "at #/pattern: it is too complex"},
		{"cases", `{"pattern":"(?i)` + strings.Repeat(`[b-\\uffff]`, 500) + `"}`, "too complex"},
		{"lengths", `{"format":"email","minLength":200,"pattern":"^.{1,300}$"}`, "too complex"},
		{"unions", `{"allOf":[` + numbered(40, `{"anyOf":[{"minimum":$N},{"maximum":$N}]}`) + `]}`, "too complex"},
		{"ranges", `{"anyOf":[` + numbered(5000, `{"minimum":$N}`) + `]}`, "too complex"},
		{"branches", `{"oneOf":[` + numbered(5000, `{"const":$N}`) + `]}`, "too complex"},
		{"chain", `{"$ref":"#/d/0","d":{` + numbered(9000, `"$N":{"minimum":1,"$ref":"#/d/$M"}`) + `,"9000":{}}}`,
			"too complex"},
	} {
		start := time.Now()
		_, err := FromSchema([]byte(c.schema))
		t.Log(c.name, time.Since(start))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.name, err, c.want)
		}
	}
}

func TestLargeSchemasCompile(t *testing.T) {
	const branch = `{"properties":{"id":{"type":"string"},"k":{"const":$N}},"required":["id","k"]}`
	for schema, instance := range map[string]string{
		`{"enum":[` + numbered(20_000, `"v$N"`) + `]}`:                                      `"v19999"`,
		`{"properties":{` + numbered(5000, `"p$N":{"type":"number"}`) + `}}`:                `{"p7":1,"p4999":2}`,
		`{"properties":{` + numbered(100, `"p$N":{"minimum":-$M,"maximum":$N.5}`) + `}}`:    `{"p99":99.5}`,
		`{"type":"object","oneOf":[` + numbered(200, branch) + `]}`:                         `{"id":"","k":199}`,
		`{"type":"array","maxItems":1e18,"items":{"type":"string","maxLength":2147483647}}`: `["a"]`,
	} {
		feed(t, mustCompile(t, schema), instance, rand.New(rand.NewPCG(1, 2)))
	}
}

func FuzzSchema(f *testing.F) {
	for _, c := range keywordCases {
		f.Add(c.schema)
	}
	for _, c := range refusalCases {
		f.Add(c.schema)
	}
	f.Fuzz(func(t *testing.T, schema string) {
		g, err := FromSchema([]byte(schema))
		if err != nil {
			return
		}
		answer, isFinished := sampler{rand.New(rand.NewPCG(1, 2)), 10}.generate(t, g, 100)
		if !isFinished {
			return
		}
		if !json.Valid([]byte(answer)) {
			t.Fatalf("%q is not JSON", answer)
		}
		// The validator reads patterns as package regexp does, and other drafts by their own rules.
		validate, err := newValidator(schema)
		if err != nil || strings.Contains(schema, "pattern") || strings.Contains(schema, "$schema") {
			return
		}
		if err := validate(answer); err != nil {
			t.Fatalf("%s: %v", answer, err)
		}
	})
}
