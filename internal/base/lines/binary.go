package lines

import (
	"bytes"
	"fmt"
)

// binaryKinds are the files that people take for text, or for a table, by how they start.
var binaryKinds = []struct{ magic, what string }{
	{"PK\x03\x04", "a workbook (.xlsx, .ods) or another zip archive: save its table as CSV, or unpack it"},
	{"\xd0\xcf\x11\xe0", "an Excel workbook (.xls) or another Office file: save its table as CSV"},
	{"PAR1\x15", "Parquet: save its table as CSV or JSON Lines"},
	{"ARROW1\x00", "Arrow: save its table as CSV or JSON Lines"},
	{"SQLite format 3\x00", "an SQLite database: export its table as CSV"},
	{"\x1f\x8b", "compressed with gzip: unpack it first"},
	{"\x28\xb5\x2f\xfd", "compressed with Zstandard: unpack it first"},
	{"%PDF-", "a PDF: extract its text first"},
	{"\x89PNG", "a PNG image"},
	{"\xff\xd8\xff", "a JPEG image"},
}

// longestMagic is how much of a file refuseBinary needs.
const longestMagic = 16

func refuseBinary(head []byte) error {
	for _, kind := range binaryKinds {
		if bytes.HasPrefix(head, []byte(kind.magic)) {
			return fmt.Errorf("the file is not text, but %s", kind.what)
		}
	}
	return nil
}
