"""OpenAI's client, against the server of TestOpenAIClient, which gives package task's own results."""

import json
import os
import sys
import unittest
from typing import Any

import numpy as np
import openai

WANT = json.load(sys.stdin)
MESSAGES = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Ça va?"}]},
]
SAMPLED = {"temperature": 0.8, "top_p": 0.9, "seed": 7, "max_completion_tokens": 12, "extra_body": {"top_k": 40}}
STREAMED = {"stream": True, "stream_options": {"include_usage": True}}


def summary(text: str, finish: str, usage: Any) -> dict[str, object]:
    return {"text": text, "finish": finish, "usage": [usage.prompt_tokens, usage.completion_tokens]}


class OpenAI(unittest.TestCase):
    def setUp(self) -> None:
        url = f"http://{os.environ['ADDRESS']}/v1"
        self.client = self.enterContext(openai.OpenAI(base_url=url, api_key=os.environ["KEY"], max_retries=0))
        self.chat = self.client.chat.completions

    def conforms(self, *responses: Any) -> None:
        """The client checks no response against its own types unless it is asked to."""
        for response in responses:
            type(response).model_validate(response.to_dict())

    def test_models(self) -> None:
        models = list(self.client.models.list())
        self.conforms(*models)
        self.assertEqual([model.id for model in models], ["org/embed", "random", "reciting"])
        self.assertEqual(self.client.models.retrieve("org/embed"), models[0])

    def test_embeddings(self) -> None:
        for options in ({}, {"encoding_format": "float"}, {"dimensions": 3, "user": "u"}):  # the default is base64
            response = self.client.embeddings.create(model="org/embed", input=WANT["texts"], **options)
            self.conforms(response)
            self.assertEqual([item.index for item in response.data], [0, 1, 2])
            got = np.array([item.embedding for item in response.data], np.float32)
            np.testing.assert_array_equal(got, np.array(WANT["vectors"], np.float32))
            self.assertEqual(response.usage.total_tokens, sum(WANT["tokens"]))
        alone = self.client.embeddings.create(model="org/embed", input=WANT["texts"][0])
        self.assertEqual([item.embedding for item in alone.data], WANT["vectors"][:1])

    def test_chat(self) -> None:
        response = self.chat.create(model="random", messages=MESSAGES, **SAMPLED)
        self.conforms(response)
        (choice,) = response.choices
        self.assertEqual(summary(choice.message.content, choice.finish_reason, response.usage), WANT["chat"])

    def test_chat_streamed(self) -> None:
        *chunks, last = self.chat.create(model="random", messages=MESSAGES, **SAMPLED, **STREAMED)
        self.conforms(*chunks, last)
        self.assertGreater(len(chunks), 1)
        text = "".join(chunk.choices[0].delta.content for chunk in chunks)
        self.assertEqual(summary(text, chunks[-1].choices[0].finish_reason, last.usage), WANT["chat"])

    def test_conversation(self) -> None:
        """The client gathers characters of several tokens, and sends its message back with fields of its own."""
        with self.chat.stream(model="reciting", messages=MESSAGES, temperature=0) as stream:
            (choice,) = stream.get_final_completion().choices
        message = choice.message
        self.assertEqual((message.role, message.content, choice.finish_reason), ("assistant", "Hé猫!", "stop"))
        again = self.chat.create(model="reciting", messages=[*MESSAGES, message, MESSAGES[1]], temperature=0, stop="猫")
        self.assertEqual(again.choices[0].message.content, "Hé")

    def test_completions(self) -> None:
        response = self.client.completions.create(model="random", prompt="Once", temperature=0)
        self.conforms(response)
        (choice,) = response.choices
        self.assertEqual(summary(choice.text, choice.finish_reason, response.usage), WANT["completion"])
        *chunks, last = self.client.completions.create(model="random", prompt=["Once"], temperature=0, **STREAMED)
        text = "".join(chunk.choices[0].text for chunk in chunks)
        self.assertEqual(summary(text, chunks[-1].choices[0].finish_reason, last.usage), WANT["completion"])

    def test_wrong_key(self) -> None:
        with self.assertRaises(openai.AuthenticationError) as caught:
            self.client.with_options(api_key="wrong").models.list()
        self.assertEqual(caught.exception.code, "invalid_api_key")

    def test_errors(self) -> None:
        with self.assertRaises(openai.NotFoundError) as caught:
            self.client.embeddings.create(model="absent", input="a")
        self.assertEqual((caught.exception.code, caught.exception.type), ("model_not_found", "invalid_request_error"))
        with self.assertRaisesRegex(openai.BadRequestError, "token ids"):
            self.client.embeddings.create(model="org/embed", input=[[1, 2]])
        with self.assertRaisesRegex(openai.BadRequestError, "web_search_options is not supported"):
            self.chat.create(model="random", messages=MESSAGES, web_search_options={})
        with self.assertRaisesRegex(openai.BadRequestError, "unknown role"):
            self.chat.create(model="random", messages=[{"role": "tool", "content": "a"}], stream=True)
        with self.assertRaisesRegex(openai.APIStatusError, "413.*over the limit"):
            self.client.embeddings.create(model="org/embed", input="a" * (8 << 20))


if __name__ == "__main__":
    unittest.main()
