package table

import (
	"encoding/csv"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/skiff/skiff/internal/base/lines"
)

func readColumn(r io.Reader, name, column string) (texts []string, err error) {
	t, err := Open(r, name, column)
	if err != nil {
		return nil, err
	}
	column, err = t.Column(column)
	if err != nil {
		return nil, err
	}
	for record, err := range t.Records() {
		if err != nil {
			return texts, err
		}
		text, err := record.Text(column)
		if err != nil {
			return texts, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}

type file struct{ name, column, text string }

func (f file) gives(t *testing.T, want ...string) {
	t.Helper()
	for _, r := range []io.Reader{strings.NewReader(f.text), iotest.OneByteReader(strings.NewReader(f.text))} {
		if got, err := readColumn(r, f.name, f.column); err != nil || !slices.Equal(got, want) {
			t.Errorf("%.200q: got %.200q, %v; want %.200q", f, got, err, want)
		}
	}
}

func TestOneTableSavedInManyWays(t *testing.T) {
	const (
		clean = "id,text\n1,\"Café, \"\"ok\"\"\nbye\"\n2,\n3,a; b\n"
		first = `"Café, \"ok\"\nbye"`
		array = `[{"id":1,"text":` + first + `},{"id":2,"text":null},{"text":"a; b","id":[3]}]`
	)
	tabs := "id\ttext\n1\t\"Café, \"\"ok\"\"\nbye\"\n2\t\n3\ta; b\n"
	semicolons := "id;text\n1;\"Café, \"\"ok\"\"\nbye\"\n2;\n3;\"a; b\"\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(tabs)
	if err != nil {
		t.Fatal(err)
	}
	jsonLines := strings.ReplaceAll(strings.Trim(array, "[]"), "},{", "}\r\n\r\n{")
	for name, texts := range map[string][]string{
		"a.CSV": {
			clean, "\ufeff" + clean, utf16, semicolons, "sep=;\n" + semicolons, strings.TrimSpace(clean),
			strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
			strings.ReplaceAll(clean, "\n", "\r\r\n"),
			"Reviews\n" + clean, "Reviews,\nExported Jan 5, 2024\n,\n" + clean, "\"Q1\" reviews\n\n" + semicolons,
			"\n\n" + strings.Replace(clean, "\n2", "\n\n,\n2", 1) + ",\n\n",
			"id,text,\n1,\"Café, \"\"ok\"\"\nbye\",\n2,,\n3,a; b\n",
			"id,text\n1,\"Café, \"\"ok\"\"\nbye\",\n2,,\n3,a; b,,\n",
			" id , TEXT \n1, \"Café, \"\"ok\"\"\nbye\"\n2, \n3, a; b\n",
			"n,n,text\n1,1,\"Café, \"\"ok\"\"\nbye\"\n2,2,\n3,3,a; b\n",
		},
		"a.tsv":    {tabs, utf16},
		"a.ndjson": {jsonLines, "\ufeff" + jsonLines},
		"a.json":   {array, jsonLines, strings.NewReplacer("{", "\n {\n", "}", "\n}\n").Replace(array)},
		"-":        {clean, utf16, semicolons, array, jsonLines},
	} {
		for _, text := range texts {
			file{name, "Text", text}.gives(t, "Café, \"ok\"\nbye", "", "a; b")
		}
	}
}

func TestALoneColumnNeedsNoName(t *testing.T) {
	for _, f := range []file{
		{"a.csv", "", "text\n\"a, b\"\n\nc; d\n\n"},
		{"a.csv", "", "Review Text\na, b\n\"\"\nc; d\n"},
		{"a.csv", "", ",Kommentar\n0,\"a, b\"\n1,\n2,c; d\n"},
		{"a.csv", "text", "Reviews of May\n\ntext\na, b\n\nc; d\n"},
		{"a.tsv", "", "text\na, b\n\nc; d\n"},
		{"a.jsonl", "", "\"a, b\"\nnull\n\n\"c; d\""},
		{"a.json", "", `["a, b", "", "c; d"]`},
		{"a.jsonl", "", `{"t": "a, b"} {"t": ""} {"t": "c; d"}`},
	} {
		f.gives(t, "a, b", "", "c; d")
	}
	file{"a.csv", "", "text\n"}.gives(t)
	file{"a.json", "text", "[]"}.gives(t)
	file{"a.jsonl", "", "1984\n1e3\ntrue\n"}.gives(t, "1984", "1e3", "true")
}

func TestBareQuotesSwallowNoRows(t *testing.T) {
	file{"a.csv", "text", "text,n\n5\" disk,1\nsay \"hi\",2\n"}.gives(t, `5" disk`, `say "hi"`)
	texts := []string{`"Hi" he said`, `"never closed`, "plain", `a "b" c`, `"nor this`, "last"}
	file{"a.tsv", "text", "text\tn\n" + strings.Join(texts, "\t1\n") + "\t1\n"}.gives(t, texts...)
}

func TestCaseTellsColumnsApartIfItMust(t *testing.T) {
	file{"a.csv", "Text", "text,Text\na,b\n"}.gives(t, "b")
}

func TestFaultsAndAmbiguitiesAreNamed(t *testing.T) {
	deep := "id,text\n" + strings.Repeat("1,\"a\nb\"\n", sampleRows)
	for f, want := range map[file]string{
		{"a.csv", "", "Title\n\nid,text\n1,a\n"}:            `several columns, "id", "text"`,
		{"a.csv", "", "Reviews\nid;text\n1;a\n"}:            `several columns, "id", "text"`,
		{"a.csv", "body", "Title,\nid,text\n1,a\n"}:         `no column "body", only "id", "text"`,
		{"a.csv", "2", "id,text\n1,a\n2,b\n3,c\n"}:          `no column "2", only "id", "text"; if line 3`,
		{"a.csv", "text", "text,text\na,b\n"}:               `more than one column is named "text"`,
		{"a.csv", "text", "Text\nid,text\n1,a\n"}:           "line 1 or line 2 could be the header",
		{"a.csv", "", "I loved it\nA waste of time\n"}:      `line 1, "I loved it", may be a header`,
		{"a.csv", "", "apple\npear\n"}:                      "may be a header",
		{"a.csv", "", "Customer reviews\ntext\nIt is ok\n"}: "may be a header",
		{"a.jsonl", "text", `{"text": "\ud83d"}`}:           "half of a surrogate pair",
		{"a.csv", "", "\n"}:                                 "no header",
		{"a.csv", "text", "text\na,1\nb,0\n"}:               "line 2 has 2 cells, but the header has 1",
		{"a.csv", "text", deep + "2,a, b\n"}:                "line 202 has 3 cells",
		{"a.csv", "text", "id,text,note\n1,a, b,\n"}:        "line 2 has 4 cells",
		{"a.csv", "text", "id,text,\n1,a,b\n"}:              "line 2 has 3 cells",
		{"a.csv", "text", "id,text\n1,a\nb\n"}:              "line 3 has only 1 of the header's 2",
		{"a.csv", "text", "id,text\n1,\"a\n2,b\n3,\"c\"\n"}: "line 2 has a quote that opens a cell",
		{"a.csv", "text", "id,text\n1,a\nid,text\n"}:        "line 3 repeats the header",
		{"a.tsv", "text", "id\ttext\n1\t\"a\n2\tb\"\n"}:     "line 2 opens a quote that a later row closes",
		{"a.csv", "text", deep + "2,caf\xe9\n"}:             "line 202 is not UTF-8",
		{"a.csv", "", "PK\x03\x04\x14\x00"}:                 ".xlsx",
		{"a.jsonl", "", `{"id":1,"text":"a"}`}:              `several columns, "id", "text"`,
		{"a.jsonl", "text", `"a"`}:                          "leave out --column",
		{"a.jsonl", "text", "{\"text\":1}\n\n{\"body\":2}"}: `line 3 has no "text"`,
		{"a.jsonl", "text", `{"text":"a","text":"b"}`}:      `line 1 has "text" more than once`,
		{"a.json", "text", "[\n{\n\"text\":[\"a\"]}]"}:      "line 2 has a list or an object",
		{"a.jsonl", "", "\"a\"\n\"caf\xe9\"\n"}:             "line 2 is not UTF-8",
		{"a.jsonl", "", "{\"a\":1}\n{'a':2}\n"}:             "line 2 is not valid JSON",
		{"a.jsonl", "", "{\"a\":1}\n{\"a\":2\n{\"a\":3}\n"}: "line 2 to line 3 is not valid JSON",
		{"a.jsonl", "", "\"a\"\n]\n\"b\"\n"}:                "line 2 is not valid JSON",
		{"a.json", "", "[\"a\",\n\"b\""}:                    "line 2 is not valid JSON: the file ends too soon",
		{"a.json", "", "[\"a\","}:                           "the file ends too soon",
		{"a.jsonl", "", "[\"a\",\"b\"]\n[\"c\",\"d\"]\n"}:   "line 2 follows an array",
	} {
		_, err := readColumn(strings.NewReader(f.text), f.name, f.column)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", f, err, want)
		}
	}
}

func TestRecordsHaveEveryColumnAndTheirLine(t *testing.T) {
	for text, nested := range map[string]bool{
		"text,labels\n\na,\"[1, 2]\"\n":                   false,
		"\n\n" + `{"text": "a", "labels": [1, 2]}` + "\n": true,
	} {
		table, err := Open(strings.NewReader(text), "-", "text")
		if err != nil || !slices.Equal(table.Columns, []string{"text", "labels"}) {
			t.Fatalf("got %v, %v", table, err)
		}
		record, err := table.next()
		labels, _ := record.Cell("Labels")
		if err != nil || record.Line != 3 || labels != (Cell{"[1, 2]", nested}) {
			t.Errorf("got %+v, %v", record, err)
		}
	}
}

// endless is a file that has a start, and then one piece for ever.
func endless(start, piece string) io.Reader {
	return io.MultiReader(strings.NewReader(start), &repeater{piece: piece})
}

type repeater struct {
	piece string
	at    int
}

func (r *repeater) Read(p []byte) (int, error) {
	n := copy(p, r.piece[r.at:])
	r.at = (r.at + n) % len(r.piece)
	return n, nil
}

func TestMemoryDoesNotGrow(t *testing.T) {
	text := strings.Repeat("x", 1000)
	for start, piece := range map[string]string{"n,text\n": "1," + text + "\n", "[": `{"text":"` + text + `"},`} {
		table, err := Open(endless(start, piece), "-", "text")
		for i := 0; err == nil && i < 20_000; i++ {
			_, err = table.next()
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		if err != nil || stats.HeapAlloc > 8<<20 {
			t.Errorf("%q: %d bytes are in use after 20 MB, %v", start, stats.HeapAlloc, err)
		}
		runtime.KeepAlive(table)
	}
}

func TestEndlessRowsAreRefused(t *testing.T) {
	want := fmt.Sprintf("past the limit of %d MiB", lines.MaxBytes>>20)
	for _, start := range []string{"n,text\n1,\"", `{"text":`} {
		_, err := readColumn(endless(start, strings.Repeat(" ", 1000)+"\n"), "-", "text")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", start, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("sep=;\ntitle\n\nid;text\n1;\"a\r\n\"\"b\"\n", true)
	f.Add("text\tn\n\"a\t1\n", false)
	f.Add(`[{"text":"a"},null,"b"]`, true)
	f.Fuzz(func(t *testing.T, text string, named bool) {
		column := map[bool]string{true: "text"}[named]
		for _, name := range []string{"a.csv", "a.tsv", "a.json"} {
			whole, _ := readColumn(strings.NewReader(text), name, column)
			pieces, _ := readColumn(iotest.OneByteReader(strings.NewReader(text)), name, column)
			if !slices.Equal(whole, pieces) || !utf8.ValidString(strings.Join(whole, "")) {
				t.Errorf("%s: got %q at once, and %q by bytes", name, whole, pieces)
			}
		}
	})
}

// Whatever package csv writes comes back, in its own row.
func FuzzWrittenCells(f *testing.F) {
	f.Add("a, \"b\"\n\nc", " d;e", false)
	f.Add("\"", "text", true)
	f.Fuzz(func(t *testing.T, first, second string, semicolons bool) {
		if lines.Check(first, 0) != nil || lines.Check(second, 0) != nil || strings.Contains(first+second, "\r") {
			return
		}
		var text strings.Builder
		writer := csv.NewWriter(&text)
		if semicolons {
			writer.Comma = ';'
		}
		if err := writer.WriteAll([][]string{{"id", "text"}, {"1", first}, {"2", second}}); err != nil {
			t.Fatal(err)
		}
		file{"a.csv", "text", text.String()}.gives(t, first, second)
	})
}
