"""OpenAI's client, against the server of TestOpenAIAudioClient, which gives a WAV file that its model hears as TEXT."""

import base64
import json
import os
import sys
import unittest

import openai

REQUEST = {"model": "whisper-1", "file": ("talk.wav", base64.b64decode(json.load(sys.stdin)))}
TEXT = "a b&c"


class Audio(unittest.TestCase):
    def setUp(self) -> None:
        url = f"http://{os.environ['ADDRESS']}/v1"
        self.audio = self.enterContext(openai.OpenAI(base_url=url, api_key=os.environ["KEY"], max_retries=0)).audio

    def test_formats(self) -> None:
        for route, language in ((self.audio.transcriptions, "german"), (self.audio.translations, "english")):
            plain = route.create(**REQUEST, temperature=0)
            verbose = route.create(**REQUEST, response_format="verbose_json")
            for response in (plain, verbose):
                type(response).model_validate(response.to_dict(), strict=True)
                self.assertEqual(response.text, TEXT)
            self.assertEqual((verbose.language, verbose.duration), (language, 3.5))
            self.assertEqual([(s.start, s.end, s.text) for s in verbose.segments], [(0, 1, " a"), (1.5, 3, " b&c")])
            self.assertEqual(route.create(**REQUEST, response_format="text"), TEXT + "\n")
            self.assertIn("00:00:01,500 --> 00:00:03,000\nb&c\n", route.create(**REQUEST, response_format="srt"))
            self.assertIn("00:00:01.500 --> 00:00:03.000\nb&amp;c\n", route.create(**REQUEST, response_format="vtt"))

    def test_stream(self) -> None:
        *deltas, done = self.audio.transcriptions.create(**REQUEST, language="de", stream=True)
        for event in (*deltas, done):
            type(event).model_validate(event.to_dict(), strict=True)
        self.assertEqual(("".join(event.delta for event in deltas), done.text), (TEXT, TEXT))

    def test_errors(self) -> None:
        create = self.audio.transcriptions.create
        with self.assertRaisesRegex(openai.BadRequestError, "timestamp_granularities"):
            create(**REQUEST, response_format="verbose_json", timestamp_granularities=["segment", "word"])
        with self.assertRaisesRegex(openai.APIError, "cut short"):
            list(create(model="whisper-1", file=REQUEST["file"][1][:-400], stream=True))


if __name__ == "__main__":
    unittest.main()
