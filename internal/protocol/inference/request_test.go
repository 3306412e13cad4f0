package inference

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
)

func one(datatype, shape, rest string) string {
	return fmt.Sprintf(`{"inputs":[{"name":"x","datatype":%q,"shape":%s,%s}]}`, datatype, shape, rest)
}

func TestElementsInBothForms(t *testing.T) {
	for _, c := range []struct{ datatype, shape, given, written, bytes string }{
		{"BOOL", "[3]", "[true, 0, 1]", "[true,false,true]", "\x01\x00\x01"},
		{"INT8", "[2,1]", "[[-128], [127.0]]", "[-128,127]", "\x80\x7f"},
		{"UINT64", "[]", "[18446744073709551615]", "[18446744073709551615]", "\xff\xff\xff\xff\xff\xff\xff\xff"},
		{"FP16", "[2]", "[1, -Infinity]", `[1,"-Infinity"]`, "\x00\x3c\x00\xfc"},
		{"BF16", "[1]", "[-2e0]", "[-2]", "\x00\xc0"},
		{"FP32", "[2]", `[0.1, "Infinity"]`, `[0.1,"Infinity"]`, "\xcd\xcc\xcc\x3d\x00\x00\x80\x7f"},
		{
			"BYTES", "[3]", `["NaN, \"]\\", "", "\u00e9"]`, `["NaN, \"]\\","","é"]`,
			"\x08\x00\x00\x00NaN, \"]\\\x00\x00\x00\x00\x02\x00\x00\x00é",
		},
		{"UINT8", "[1,2,2]", "[[1, 2], [3, 4]]", "[1,2,3,4]", "\x01\x02\x03\x04"},
		{"INT32", "[2,0]", "[[], []]", "[]", ""},
		{"INT32", "[0,5]", "[]", "[]", ""},
	} {
		header := one(c.datatype, c.shape, fmt.Sprintf(`"parameters":{"binary_data_size":%d}`, len(c.bytes)))
		inJSON := one(c.datatype, c.shape, `"data":`+c.given)
		for body, length := range map[string]string{inJSON: "", header + c.bytes: strconv.Itoa(len(header))} {
			r, err := Parse([]byte(body), length, nil)
			if err != nil {
				t.Fatalf("%q: %v", body, err)
			}
			r.Outputs = []Wanted{{"x", false}, {"x", true}}
			response, err := r.Respond("m", "1", r.Inputs)
			if err != nil {
				t.Fatalf("%q: %v", body, err)
			}
			var written strings.Builder
			err = response.Write(&written)
			text, data := written.String()[:response.JSONLength()], written.String()[response.JSONLength():]
			want := `"shape":` + c.shape + `,"data":` + c.written
			if err != nil || !json.Valid([]byte(text)) || !strings.Contains(text, want) || data != c.bytes {
				t.Errorf("%q gave %s %q (%v)", body, text, data, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	sized := func(datatype, shape string, size int) string {
		return one(datatype, shape, fmt.Sprintf(`"parameters":{"binary_data_size":%d}`, size))
	}
	for _, c := range []struct{ header, bytes, want string }{
		{one("FLOAT", "[1]", `"data":[1]`), "", "unknown datatype"},
		{one("FP32", "null", `"data":[1]`), "", "no shape"},
		{one("FP32", "[-1]", `"data":[1]`), "", "negative"},
		{one("FP32", "[1,1,1,1,1,1,1,1,1,1,1,1,1]", `"data":[1]`), "", "limit is 12"},
		{one("FP32", "[2147483647,2147483647,2147483647]", `"data":[1]`), "", "overflow"},
		{one("FP32", "[1000000,1000]", `"data":[1]`), "", "but the data has 1"},
		{one("FP32", "[2,2]", `"data":[[1],[2,3,4]]`), "", "list at element 1 has 3 elements, and those before it 1"},
		{one("FP32", "[2,2]", `"data":[[1,2],[3,4],[]]`), "", "ragged"},
		{one("FP32", "[2,2]", `"data":[[1,2],3,4]`), "", "element 2 is in 1 lists"},
		{one("FP32", "[2,3]", `"data":[[1,2],[3,4],[5,6]]`), "", "does not fit the shape [2 3]"},
		{one("BYTES", "[2]", `"data":[{"]]":"]"}]`), "", "BYTES cannot hold"},
		{one("FP32", "[null,2]", `"data":[]`), "", "shape holds null"},
		{one("FP32", "[1.5]", `"data":[]`), "", "inputs.shape: want a whole number"},
		{one("FP32", "[1]", `"data":[null]`), "", "element 0 is null"},
		{one("FP32", "[1]", `"data":[1e39]`), "", "FP32 cannot hold"},
		{one("UINT8", "[2]", `"data":[1,256]`), "", "element 1 is 256"},
		{one("INT32", "[1]", `"data":[1.5]`), "", "INT32 cannot hold"},
		{one("BYTES", "[1]", `"data":[1]`), "", "BYTES cannot hold"},
		{one("FP32", "[1]", `"data":null`), "", "either data or"},
		{one("FP32", "[1]", `"data":[1]`), "more", "belong to no input"},
		{sized("FP32", "[1]", 8), "four", "4 bytes are left"},
		{sized("FP32", "[2]", 4), "four", "needs 8 bytes"},
		{sized("BOOL", "[1]", 1), "\x02", "0 or 1"},
		{sized("BYTES", "[1]", 4), "\xff\xff\xff\xff", "past the end"},
		{sized("BYTES", "[2]", 4), "\x00\x00\x00\x00", "has 2 strings"},
		{`{"inputs":[` + strings.Repeat("{},", maxPorts) + "{}]}", "", "over 4096"},
	} {
		_, err := Parse([]byte(c.header+c.bytes), strconv.Itoa(len(c.header)), nil)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.200s gave %v, want %q", c.header, err, c.want)
		}
	}
}
