"""Answer the cases on standard input with the tokenizers package, for the tokenizer.json named."""

import json
import sys

from tokenizers import Tokenizer


def main() -> None:
    tokenizer = Tokenizer.from_file(sys.argv[1])
    tokenizer.no_padding()
    direction = (tokenizer.truncation or {}).get("direction", "right")
    answers = []
    for case in json.load(sys.stdin.buffer):
        options = case["Options"]
        tokenizer.no_truncation()
        if options["MaxLength"]:
            tokenizer.enable_truncation(options["MaxLength"], direction=direction)
        texts = [bytes.fromhex(text).decode(errors="replace") for text in case["Hex"]]
        pair = texts[1] if len(texts) > 1 else None
        encoding = tokenizer.encode(texts[0], pair, add_special_tokens=not options["NoSpecialTokens"])
        text = tokenizer.decode(encoding.ids, skip_special_tokens=not case["KeepSpecial"])
        answers.append({"IDs": encoding.ids, "TypeIDs": encoding.type_ids, "Text": text})
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
