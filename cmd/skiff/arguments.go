package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	tables "github.com/skiff/skiff/internal/format/table"
)

// These include kinds that cannot be read, so that a file's name is never taken for a sentence.
var (
	imageExtensions = strings.Fields(
		".png .jpg .jpeg .jfif .webp .bmp .tif .tiff .pnm .ppm .pgm .pbm .gif .heic .heif .avif .jxl .svg .pdf")
	textExtensions = strings.Fields(".txt .text .md .log .xlsx .xls .ods .parquet")
)

func hasExtension(arg string, extensions []string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(arg)))
}

// exists holds of a folder only if it is written as a path, since a word may happen to name one.
func exists(arg string) bool {
	info, err := os.Stat(arg)
	return err == nil && (!info.IsDir() || filepath.Base(arg) != arg)
}

// namesTextFile holds of a missing file too, but not of a sentence that ends in a file's name.
func namesTextFile(arg string) bool {
	named := tables.IsName(arg) || hasExtension(arg, textExtensions)
	return named && (exists(arg) || !strings.Contains(arg, " "))
}

// mayNameImage holds of any file that is not one of texts, since an image needs no extension.
func mayNameImage(arg string) bool {
	return arg == "-" || hasExtension(arg, imageExtensions) || exists(arg) && !namesTextFile(arg)
}

// refuseFileName returns an error if a text looks like the name of a file.
func refuseFileName(arg string) error {
	const asText = "give --text to take it as a text"
	switch {
	case arg == "-":
		return fmt.Errorf("%q is not a text: give --file - to read standard input, or %s", arg, asText)
	case hasExtension(arg, imageExtensions):
		return fmt.Errorf("%q names an image, and this command takes only texts: %s", arg, asText)
	case namesTextFile(arg) || exists(arg):
		return fmt.Errorf("%q names a file: put --file before it to read its texts, or %s", arg, asText)
	}
	return nil
}

// checkEncoding refuses a text that is not UTF-8, of which a tokenizer would drop the bad
// bytes. A file's name may be any bytes. The placeholders in the help tell the two apart.
func checkEncoding(cmd *cobra.Command, args []string) error {
	var err error
	check := func(what, text string) {
		if err == nil && !utf8.ValidString(text) {
			err = fmt.Errorf("%s, %.60q, is not UTF-8 text: convert it, or set the terminal to UTF-8", what, text)
		}
	}
	if takesTexts(cmd) {
		for i, arg := range args {
			check(fmt.Sprint("argument ", i+1), arg)
		}
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		for _, text := range textsOf(flag) {
			check("--"+flag.Name, text)
		}
	})
	return err
}

func takesTexts(cmd *cobra.Command) bool {
	if strings.Contains(cmd.Use, "IMAGE") {
		text := cmd.Flags().Lookup("text") // which the command sets once it has told images from texts
		return text != nil && text.Value.String() == "true"
	}
	return strings.Contains(cmd.Use, "TEXT") || strings.Contains(cmd.Use, "PROMPT")
}

// textsOf returns the values of a flag that name no file.
func textsOf(flag *pflag.Flag) []string {
	values := []string{flag.Value.String()}
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		values = list.GetSlice()
	}
	placeholder, _ := pflag.UnquoteUsage(flag)
	switch {
	case strings.HasSuffix(placeholder, "FILE"), placeholder == "MODEL", placeholder == "DIR":
		return nil
	case placeholder == "NAME=JSON":
		return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return strings.Contains(value, "=@") })
	}
	return values
}
