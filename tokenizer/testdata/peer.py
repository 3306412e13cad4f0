"""Answer the cases on standard input with the tokenizers package, for the tokenizer.json named."""

import json
import sys

from tokenizers import Encoding, Tokenizer


def character_starts(raw: bytes) -> list[int]:
    """Return the byte at which each character starts, and the end. A broken character counts as one."""
    starts = [0]
    while starts[-1] < len(raw):
        rest, broken = raw[starts[-1] :], 0
        try:
            sound = rest.decode()
        except UnicodeDecodeError as error:
            sound, broken = rest[: error.start].decode(), error.end - error.start
        for character in sound:
            starts.append(starts[-1] + len(character.encode()))
        if broken:
            starts.append(starts[-1] + broken)
    return starts


def locate(encoding: Encoding, texts: list[bytes]) -> dict[str, list[object]]:
    """Return the offsets in bytes. One that is past the end of its text becomes -1."""
    starts = [dict(enumerate(character_starts(text))) for text in texts]
    sequences = encoding.sequence_ids
    tables = [starts[sequence or 0] for sequence in sequences]
    return {
        "Offsets": [
            {"Start": table.get(start, -1), "End": table.get(end, -1)}
            for table, (start, end) in zip(tables, encoding.offsets, strict=True)
        ],
        "Words": [-1 if word is None else word for word in encoding.word_ids],
        "Sequences": [-1 if sequence is None else sequence for sequence in sequences],
    }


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
        raw = [bytes.fromhex(text) for text in case["Hex"]]
        texts = [text.decode(errors="replace") for text in raw]
        pair = texts[1] if len(texts) > 1 else None
        encoding = tokenizer.encode(texts[0], pair, add_special_tokens=not options["NoSpecialTokens"])
        text = tokenizer.decode(encoding.ids, skip_special_tokens=not case["KeepSpecial"])
        answers.append({"IDs": encoding.ids, "TypeIDs": encoding.type_ids, "Text": text} | locate(encoding, raw))
    sys.stdout.write(json.dumps(answers))


if __name__ == "__main__":
    main()
