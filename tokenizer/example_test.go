package tokenizer_test

import (
	"fmt"
	"log"

	"github.com/skiff/skiff/tokenizer"
)

func Example() {
	// A model's own file would come from tokenizer.Load.
	t, err := tokenizer.Parse([]byte(`{
		"normalizer": {"type": "BertNormalizer"},
		"pre_tokenizer": {"type": "BertPreTokenizer"},
		"model": {"type": "WordPiece", "unk_token": "[UNK]",
			"vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "cafe": 3, "cat": 4, "##s": 5}},
		"post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
		"decoder": {"type": "WordPiece", "prefix": "##"}
	}`))
	if err != nil {
		log.Fatal(err)
	}
	encoding, err := t.Encode("Café cats", tokenizer.EncodeOptions{MaxLength: 256})
	if err != nil {
		log.Fatal(err)
	}
	text, err := t.Decode(encoding.IDs, tokenizer.DecodeOptions{KeepSpecialTokens: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(encoding.IDs, text)
	// Output: [1 3 4 5 2] [CLS] cafe cats [SEP]
}

func ExampleTokenizer_Split() {
	// This vocabulary has one token for any word.
	t, err := tokenizer.Parse([]byte(`{
		"pre_tokenizer": {"type": "WhitespaceSplit"},
		"model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0}}
	}`))
	if err != nil {
		log.Fatal(err)
	}
	chunks, err := t.Split("Cats\n\nCats sleep all day. They hunt at night.", tokenizer.SplitOptions{MaxLength: 6})
	if err != nil {
		log.Fatal(err)
	}
	for _, chunk := range chunks {
		fmt.Println(chunk.Start, chunk.End, chunk.Text)
	}
	// Output:
	// 0 4 Cats
	// 6 25 Cats sleep all day.
	// 26 45 They hunt at night.
}
