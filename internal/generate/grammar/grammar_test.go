package grammar

import (
	"runtime"
	"testing"
)

func TestLenientCompilerEnforcesAllThatItCan(t *testing.T) {
	for _, test := range []struct{ schema, allowed, refused string }{
		{`{"properties": {"a": {"type": "integer"}}, "dependentRequired": {"a": ["b"]}}`, `{"a": 1}`, `{"a": "x"}`},
		{`{"type": "string", "format": "cron", "maxLength": 1}`, `"*"`, `"**"`},
		{`{"type": "string", "pattern": "(?<=a)b", "maxLength": 1}`, `"c"`, `"ab"`},
		{`{"oneOf": [{"type": "integer"}, {"type": "number"}]}`, `1`, `true`},
		{`{"uniqueItems": true, "items": {"type": "object"}}`, `[{}, {}]`, `[1]`},
		{`{"uniqueItems": true, "items": {"type": "integer"}, "contains": {"const": 3}}`, `[1, 2]`, `[1, 1]`},
	} {
		if _, err := FromSchema([]byte(test.schema)); err == nil {
			t.Errorf("%s is not refused", test.schema)
		}
		g, err := FromSchemaLeniently([]byte(test.schema))
		if err != nil || !fits(g, test.allowed) || fits(g, test.refused) {
			t.Errorf("%+v: it is not so (%v)", test, err)
		}
	}
}

func TestSizeCoversWhatAGrammarHolds(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, schema := range []string{
		`{"properties": {"a": {"type": "string"}, "b": {"type": "integer"}, "c": {"type": "number"}}}`,
		`{"type": "integer", "multipleOf": 97}`,
		`{"pattern": "^[ab]*a[ab]{12}$"}`,
	} {
		mustCompile(t, schema) // which fills the tables that all grammars share
		before := heap()
		g := mustCompile(t, schema)
		if held := heap() - before; held > g.Size() {
			t.Errorf("%s holds %d bytes, but its size is %d", schema, held, g.Size())
		}
		runtime.KeepAlive(g)
	}
}
