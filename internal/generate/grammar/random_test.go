package grammar

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// An example is a schema, with a maker of compact JSON that fits it.
type example struct {
	schema   string
	instance func() string
}

// An inventor makes examples, and knows nothing of the compiler.
type inventor struct{ *rand.Rand }

func oneOf[T any](i inventor, options ...T) T { return options[i.IntN(len(options))] }

func encode(v any) string {
	encoded, _ := json.Marshal(v)
	return string(encoded)
}

func (i inventor) word(alphabet string, least, most int) string {
	word := make([]rune, least+i.IntN(most-least+1))
	for n := range word {
		word[n] = oneOf(i, []rune(alphabet)...)
	}
	return string(word)
}

func (i inventor) example(depth int) example {
	makers := []func() example{i.text, i.formatted, i.patterned, i.integer, i.decimal, i.enum, i.set, i.free}
	if depth == 0 {
		return oneOf(i, makers...)()
	}
	return oneOf(i, i.object, i.object, i.object, i.list, i.tuple, i.record, i.union, i.tagged, i.tree)(depth - 1)
}

func (i inventor) part(depth int) example { return i.example(i.IntN(depth + 1)) }

func (i inventor) text() example {
	least := i.IntN(4)
	most := least + oneOf(i, 0, 2, 12, 60)
	schema := oneOf(i, `{"type":"string"}`, fmt.Sprintf(`{"type":"string","minLength":%d,"maxLength":%d}`, least, most))
	return example{schema, func() string { return encode(i.word("ab the\"\\/\n\x01<é中😀\u2028", least, most)) }}
}

func (i inventor) formatted() example {
	moment := func(layout string) func() string {
		return func() string {
			zone := time.FixedZone("", 1800*(i.IntN(9)-4))
			return time.Unix(i.Int64N(1e10), i.Int64N(3)*125e6).In(zone).Format(layout)
		}
	}
	hex := func(n int) string { return i.word("0123456789abcdef", n, n) }
	makers := map[string]func() string{
		"date": moment(time.DateOnly), "date-time": moment(time.RFC3339Nano), "time": moment("15:04:05Z07:00"),
		"duration": func() string { return oneOf(i, "P3D", "PT1H30M", "P1Y2M3DT4H5M6S", "P2W") },
		"email":    func() string { return i.word("ab1+_", 1, 9) + ".x@" + i.word("abc", 1, 9) + ".org" },
		"hostname": func() string { return i.word("ab1", 1, 63) + oneOf(i, "", ".a-b.com") },
		"uuid":     func() string { return strings.Join([]string{hex(8), hex(4), hex(4), hex(4), hex(12)}, "-") },
		"uri": func() string {
			return oneOf(i, "https://a.b:80/c%20d?e=f&g#h", "mailto:a@b.c", "file:///x", "http://[::1]/", "urn:a:1")
		},
		"ipv4": func() string { return netip.AddrFrom4([4]byte{byte(i.Int()), 0, 255, byte(i.Int())}).String() },
		"ipv6": func() string {
			var address [16]byte
			for range 5 {
				address[i.IntN(16)] = byte(i.Int())
			}
			return netip.AddrFrom16(address).String()
		},
	}
	name := oneOf(i, "date", "date-time", "time", "duration", "email", "hostname", "uuid", "uri", "ipv4", "ipv6")
	return example{`{"type":"string","format":"` + name + `"}`, func() string { return encode(makers[name]()) }}
}

func (i inventor) patterned() example {
	e := oneOf(i,
		example{`"^[A-Z]{2}-\\d{3,5}$"`, func() string { return i.word("AZ", 2, 2) + "-" + i.word("059", 3, 5) }},
		example{`"ab","maxLength":6`, func() string { return i.word("é\"x", 0, 2) + "ab" + i.word("\n中", 0, 2) }},
		example{`"^(abc)+$","minLength":4,"maxLength":11`, func() string { return oneOf(i, "abcabc", "abcabcabc") }},
		example{`"^[a-z ]{1,36}$"`, func() string { return i.word("aaaaab ", 1, 36) }},
		example{`"^[^a-z]*$","minLength":2`, func() string { return i.word("A\\😀é", 2, 8) }},
		example{`"^[α-ω😀]+$"`, func() string { return i.word("αω😀", 1, 4) }},
		example{`"^20","format":"date"`, func() string { return oneOf(i, "2000-02-29", "2031-12-31") }},
	)
	return example{`{"type":"string","pattern":` + e.schema + `}`, func() string { return encode(e.instance()) }}
}

func (i inventor) integer() example {
	step := oneOf(i, 1, 1, 1, 3, 10)
	first, count := i.IntN(400)-200, 1+i.IntN(oneOf(i, 3, 5000))
	least, most := first*step, (first+count-1)*step
	lower := oneOf(i, "", fmt.Sprintf(`,"minimum":%d`, least), fmt.Sprintf(`,"exclusiveMinimum":%d`, least-1))
	upper := oneOf(i, "", fmt.Sprintf(`,"maximum":%d`, most), fmt.Sprintf(`,"exclusiveMaximum":%d`, most+1))
	if step > 1 {
		upper += fmt.Sprintf(`,"multipleOf":%d`, step)
	}
	return example{`{"type":"integer"` + lower + upper + `}`, func() string {
		return strconv.Itoa(oneOf(i, least, most, least+step*i.IntN(count)))
	}}
}

func (i inventor) decimal() example {
	least := float64(i.IntN(2000)-1000) / 8
	most := least + oneOf(i, 0.125, 1, 1000)
	lower := oneOf(i, "", `,"minimum":`+encode(least), `,"exclusiveMinimum":`+encode(least))
	upper := oneOf(i, "", `,"maximum":`+encode(most), `,"exclusiveMaximum":`+encode(most))
	return example{`{"type":"number"` + lower + upper + `}`, func() string {
		return encode(least + (most-least)*(0.01+0.98*i.Float64()))
	}}
}

func (i inventor) enum() example {
	all := []string{`"red"`, `"re"`, `"é\n"`, `1`, `12`, `1.5`, `null`, `true`, `[1,"a"]`, `{"k":[]}`}
	i.Shuffle(len(all), func(a, b int) { all[a], all[b] = all[b], all[a] })
	some := all[:1+i.IntN(5)]
	return oneOf(i,
		example{`{"enum":[` + strings.Join(some, ",") + `]}`, func() string { return oneOf(i, some...) }},
		example{`{"const":` + some[0] + `}`, func() string { return some[0] }},
		example{`{"type":["boolean","null"]}`, func() string { return oneOf(i, "true", "false", "null") }},
	)
}

func (i inventor) set() example {
	items := oneOf(i, `{"enum":["a","ab","b"]}`, `{"type":"string","pattern":"^[ab]{1,2}$"}`, `{"type":"string"}`)
	values := []string{`["b","a"]`, `["a","ab","b"]`}
	if i.IntN(3) == 0 {
		items, values = `{"type":"integer","minimum":0,"maximum":12}`, []string{`[1,12]`, `[10,1,0]`}
	}
	schema := `{"type":"array","uniqueItems":true,"minItems":2,"items":` + items + `}`
	return example{schema, func() string { return oneOf(i, values...) }}
}

func (i inventor) free() example {
	return example{oneOf(i, `{}`, `true`, `{"type":"object"}`), func() string {
		return oneOf(i, `{}`, `{"a":[1e-7,-0.5,{"a":null}],"ab":"x","":true}`)
	}}
}

func (i inventor) object(depth int) example {
	var properties, required []string
	var members []func() string
	for _, name := range []string{`"name"`, `"na"`, `"é \"x\""`, `"a"`, `"id"`}[i.IntN(4):] {
		value, isRequired := i.part(depth), i.IntN(2) == 0
		properties = append(properties, name+":"+value.schema)
		if isRequired {
			required = append(required, name)
		}
		members = append(members, func() string {
			if !isRequired && i.IntN(2) == 0 {
				return ""
			}
			return "," + name + ":" + value.instance()
		})
	}
	others := oneOf(i, "", `,"additionalProperties":false`, `,"additionalProperties":{"type":"integer"}`)
	schema := fmt.Sprintf(`{"type":"object","title":"T","properties":{%s},"required":[%s]%s}`,
		strings.Join(properties, ","), strings.Join(required, ","), others)
	return example{schema, func() string {
		all := ""
		for _, member := range members {
			all += member()
		}
		if strings.Contains(others, "integer") {
			all += oneOf(i, "", `,"ids":1,"i":2`)
		}
		return "{" + strings.TrimPrefix(all, ",") + "}"
	}}
}

func (i inventor) list(depth int) example {
	item, least := i.part(depth), i.IntN(3)
	most := least + i.IntN(3)
	schema := fmt.Sprintf(`{"type":"array","items":%s,"minItems":%d,"maxItems":%d}`, item.schema, least, most)
	return example{schema, func() string {
		items := make([]string, least+i.IntN(most-least+1))
		for n := range items {
			items[n] = item.instance()
		}
		return "[" + strings.Join(items, ",") + "]"
	}}
}

func (i inventor) tuple(depth int) example {
	a, b := i.part(depth), i.part(depth)
	schema := fmt.Sprintf(`{"type":"array","prefixItems":[%s,%s],"minItems":2,"items":%s}`,
		a.schema, b.schema, oneOf(i, "false", `{"type":"null"}`))
	return example{schema, func() string { return "[" + a.instance() + "," + b.instance() + "]" }}
}

func (i inventor) record(depth int) example {
	value := i.part(depth)
	schema := fmt.Sprintf(oneOf(i,
		`{"type":"object","additionalProperties":%s,"maxProperties":3}`,
		`{"type":"object","additionalProperties":%s,"propertyNames":{"pattern":"^k[01]$"},"minProperties":2}`,
		`{"type":"object","additionalProperties":%s,"propertyNames":{"enum":["k0","k1","k"]}}`,
		`{"type":"object","patternProperties":{"^k":%s},"maxProperties":2}`,
	), value.schema)
	return example{schema, func() string { return `{"k1":` + value.instance() + `,"k0":` + value.instance() + "}" }}
}

func (i inventor) union(depth int) example {
	a, b := i.part(depth), i.part(depth)
	schema := fmt.Sprintf(`{"anyOf":[%s,{"allOf":[%s]}],"default":null}`, a.schema, b.schema)
	return example{schema, func() string { return oneOf(i, a, b).instance() }}
}

func (i inventor) tagged(depth int) example {
	const branch = `{"type":"object","properties":{"v":%s,"tag":{"const":%d}},"required":["v","tag"]}`
	values := []example{i.part(depth), i.part(depth)}
	schema := fmt.Sprintf(`{"oneOf":[`+branch+","+branch+`]}`, values[0].schema, 0, values[1].schema, 1)
	return example{schema, func() string {
		tag := i.IntN(2)
		return fmt.Sprintf(`{"v":%s,"tag":%d}`, values[tag].instance(), tag)
	}}
}

func (i inventor) tree(int) example {
	leaf := i.example(0)
	schema := fmt.Sprintf(`{"$id":"urn:tree:%d","$ref":"#/$defs/Node","$defs":{"Node":{"type":"object","properties":`+
		`{"v":%s,"next":{"anyOf":[{"$ref":%q},{"type":"null"}]}},"required":["v","next"]}}}`,
		i.Int(), leaf.schema, oneOf(i, "#", "#/$defs/Node"))
	return example{schema, func() string {
		text := "null"
		for range 1 + i.IntN(3) {
			text = `{"v":` + leaf.instance() + `,"next":` + text + "}"
		}
		return text
	}}
}

// restyle returns compact JSON as it is, spaced as Python does, or indented.
func (i inventor) restyle(compact string) string {
	var out bytes.Buffer
	switch i.IntN(3) {
	case 0:
		return compact
	case 1:
		_ = json.Indent(&out, []byte(compact), "", "")
		return strings.NewReplacer(",\n", ", ", "\n", "").Replace(out.String())
	}
	_ = json.Indent(&out, []byte(compact), "", oneOf(i, "  ", "    ", "\t"))
	return out.String()
}

func TestRandomSchemas(t *testing.T) {
	for seed := range uint64(200) {
		i := inventor{rand.New(rand.NewPCG(seed, 0))}
		e := i.example(int(seed % 4))
		t.Run(strconv.Itoa(int(seed)), func(t *testing.T) {
			t.Log(e.schema)
			g, validate := mustCompile(t, e.schema), mustValidator(t, e.schema)
			for range 3 {
				answer, isFinished := sampler{i.Rand, 20}.generate(t, g, 20_000)
				if err := validate(answer); err != nil || !isFinished || !utf8.ValidString(answer) {
					t.Fatalf("the answer %.2000q: %v", answer, err)
				}
				checkKeysDiffer(t, answer)

				instance := i.restyle(e.instance())
				if err := validate(instance); err != nil {
					t.Fatalf("the test's own instance %s: %v", instance, err)
				}
				feed(t, g, instance, i.Rand)
			}
		})
	}
}

// checkKeysDiffer counts tokens before and after a trip through maps, which drop repeated keys.
func checkKeysDiffer(t *testing.T, text string) {
	count := func(text string) (n int) {
		decoder := json.NewDecoder(strings.NewReader(text))
		for _, err := decoder.Token(); err == nil; _, err = decoder.Token() {
			n++
		}
		return n
	}
	var decoded any
	if err := json.Unmarshal([]byte(text), &decoded); err != nil || count(text) != count(encode(decoded)) {
		t.Fatalf("%s repeats a key, or does not fit Go's types: %v", text, err)
	}
}
