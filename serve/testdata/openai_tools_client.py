"""Structured answers, tool calls and responses with OpenAI's client, against TestClientsOfTheCommand's server.

Every reply and event is held to the types that OpenAI generates from its OpenAPI schema, as it came over the wire.
"""

import json
import os
import unittest
from collections.abc import Iterator
from typing import Any

import openai
import pydantic
from openai.types import Completion
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from records import FORECAST, Trip, Weather

ASKED = [{"role": "user", "content": "Plan a trip."}]
SAMPLED = {"model": "random", "temperature": 1.2}
TOOL = openai.pydantic_function_tool(Weather)
ONE_CALL = {"tools": [TOOL], "tool_choice": "required", "parallel_tool_calls": False}

# By route: the type of a whole reply, and that of an event. A streamed text completion has no type of its own.
TYPES = {
    "/v1/chat/completions": (pydantic.TypeAdapter(ChatCompletion), pydantic.TypeAdapter(ChatCompletionChunk)),
    "/v1/completions": (pydantic.TypeAdapter(Completion), None),
    "/v1/responses": (pydantic.TypeAdapter(Response), pydantic.TypeAdapter(ResponseStreamEvent)),
}
# The only fields that the types may lack: llama.cpp's name for reasoning, and one that the OpenAPI file requires.
EXTRAS = {
    ("ChatCompletionMessage", "reasoning_content"),
    ("ChoiceDelta", "reasoning_content"),
    ("ResponseFunctionCallArgumentsDoneEvent", "name"),
}


def extras(value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, list):
        for item in value:
            yield from extras(item)
    elif isinstance(value, pydantic.BaseModel):
        yield from ((type(value).__name__, name) for name in value.model_extra or {})
        for _, field in value:
            yield from extras(field)


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.replies: list[Any] = []
        self.client = self.enterContext(
            openai.OpenAI(
                base_url=f"http://{os.environ['ADDRESS']}/v1",
                api_key=os.environ["KEY"],
                max_retries=0,
                http_client=openai.DefaultHttpxClient(event_hooks={"response": [self.record]}),
            )
        )
        self.chat = self.client.chat.completions

    def record(self, reply: Any) -> None:
        reply.read()
        self.replies.append(reply)

    def tearDown(self) -> None:
        self.assertTrue(self.replies)
        for reply in self.replies:
            if reply.status_code != 200:
                continue
            whole, event = TYPES[reply.url.path]
            if reply.headers["content-type"] == "application/json":
                self.conforms(whole, reply.text)
                continue
            for line in reply.text.split("\n"):
                if line.startswith("data: {"):
                    self.conforms(event, line.removeprefix("data: "))

    def conforms(self, kind: Any, text: str) -> None:
        self.assertLessEqual(set(extras(kind.validate_json(text, strict=True))), EXTRAS)


class Chat(Case):
    def test_parse(self) -> None:
        response = self.chat.parse(messages=ASKED, response_format=Trip, n=3, seed=1, **SAMPLED)
        trips = [choice.message.parsed for choice in response.choices]
        self.assertEqual([type(trip) for trip in trips], [Trip] * 3)
        with self.chat.stream(messages=ASKED, response_format=Trip, n=3, seed=1, **SAMPLED) as stream:
            self.assertEqual([choice.message.parsed for choice in stream.get_final_completion().choices], trips)
        self.chat.create(messages=[*ASKED, response.choices[0].message, *ASKED], max_tokens=1, **SAMPLED)

    def test_an_answer_that_is_cut_short_is_no_value(self) -> None:
        with self.assertRaises(openai.LengthFinishReasonError):
            self.chat.parse(messages=ASKED, response_format=Trip, max_tokens=5, **SAMPLED)

    def test_round_of_a_call(self) -> None:
        whole = self.chat.parse(messages=ASKED, seed=1, **ONE_CALL, **SAMPLED)
        with self.chat.stream(messages=ASKED, seed=1, **ONE_CALL, **SAMPLED) as stream:
            done = [event for event in stream if event.type == "tool_calls.function.arguments.done"]
            streamed = stream.get_final_completion()
        for response in whole, streamed:
            (choice,) = response.choices
            (call,) = choice.message.tool_calls
            self.assertEqual(choice.finish_reason, "tool_calls")
            self.assertIsInstance(call.function.parsed_arguments, Weather)
            self.assertEqual([event.parsed_arguments for event in done], [call.function.parsed_arguments])
            messages = [*ASKED, choice.message, {"role": "tool", "tool_call_id": call.id, "content": FORECAST}]
            answer = self.chat.create(model="thinking", messages=messages, tools=[TOOL])
            self.assertEqual(answer.choices[0].message.content, "Yes")
            self.assertGreater(answer.usage.prompt_tokens, whole.usage.total_tokens + len(FORECAST))

    def test_logprobs(self) -> None:
        options = {"messages": ASKED, "logprobs": True, "top_logprobs": 3, "seed": 1, **SAMPLED}
        (choice,) = self.chat.parse(response_format=Trip, **options).choices
        spelled = b"".join(bytes(token.bytes) for token in choice.logprobs.content)
        self.assertEqual(spelled.decode(), choice.message.content)
        self.assertEqual({len(token.top_logprobs) for token in choice.logprobs.content}, {3})
        with self.chat.stream(response_format=Trip, **options) as stream:
            self.assertEqual(stream.get_final_completion().choices[0].logprobs.content, choice.logprobs.content)
        texts = self.client.completions.create(prompt=["a", "b"], logprobs=2, max_tokens=4, **SAMPLED)
        self.assertEqual([len(text.logprobs.tokens) for text in texts.choices], [4, 4])

    def test_reasoning(self) -> None:
        with self.chat.stream(model="thinking", messages=ASKED) as stream:
            streamed = stream.get_final_completion().choices[0].message
        whole = self.chat.create(model="thinking", messages=[*ASKED, streamed, *ASKED]).choices[0].message
        for message in whole, streamed:
            self.assertEqual((message.reasoning_content, message.content), ("Hm", "Yes"))

    def test_context_length(self) -> None:
        with self.assertRaises(openai.BadRequestError) as caught:
            self.chat.create(model="random", messages=[{"role": "user", "content": "a" * 5000}])
        self.assertEqual(caught.exception.code, "context_length_exceeded")


class Responses(Case):
    def test_parse(self) -> None:
        options = {"input": "Plan a trip.", "instructions": "Be brief.", "text_format": Trip, **SAMPLED}
        whole = self.client.responses.parse(**options)
        self.assertIsInstance(whole.output_parsed, Trip)
        with self.client.responses.stream(top_logprobs=2, **options) as stream:
            text = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
            streamed = stream.get_final_response()
        self.assertEqual(streamed.output_parsed, Trip.model_validate_json(text))
        self.assertGreater(streamed.usage.input_tokens_details.cached_tokens, 0)
        spelled = b"".join(bytes(token.bytes) for token in streamed.output[0].content[0].logprobs)
        self.assertEqual(spelled.decode(), text)
        self.client.responses.create(input=[*ASKED, *whole.output, *ASKED], max_output_tokens=1, **SAMPLED)

    def test_round_of_a_call(self) -> None:
        whole = self.client.responses.parse(input=ASKED, **ONE_CALL, **SAMPLED)
        with self.client.responses.stream(input=ASKED, **ONE_CALL, **SAMPLED) as stream:
            pieces = [event.delta for event in stream if event.type == "response.function_call_arguments.delta"]
            streamed = stream.get_final_response()
        self.assertEqual(json.loads("".join(pieces)), streamed.output[0].parsed_arguments.model_dump())
        for response in whole, streamed:
            (call,) = response.output
            self.assertIsInstance(call.parsed_arguments, Weather)
            items = [*ASKED, call, {"type": "function_call_output", "call_id": call.call_id, "output": FORECAST}]
            answer = self.client.responses.parse(model="thinking", input=items, tools=[TOOL])
            self.assertEqual(answer.output_text, "Yes")
            self.assertGreater(answer.usage.input_tokens, response.usage.total_tokens + len(FORECAST))

    def test_reasoning(self) -> None:
        with self.client.responses.stream(model="thinking", input=ASKED) as stream:
            streamed = stream.get_final_response()
        whole = self.client.responses.create(model="thinking", input=[*ASKED, *streamed.output, *ASKED])
        for response in whole, streamed:
            self.assertEqual((response.output[0].content[0].text, response.output_text), ("Hm", "Yes"))
            self.assertEqual(response.usage.output_tokens_details.reasoning_tokens, 2)

    def test_incomplete(self) -> None:
        *_, last = self.client.responses.create(input="a", max_output_tokens=3, stream=True, **SAMPLED)
        self.assertEqual(last.type, "response.incomplete")
        self.assertEqual(last.response.incomplete_details.reason, "max_output_tokens")

    def test_refusals(self) -> None:
        with self.assertRaisesRegex(openai.BadRequestError, "previous_response_id"):
            self.client.responses.create(model="random", input="a", previous_response_id="resp_1")
        with self.assertRaisesRegex(openai.BadRequestError, "web_search"):
            self.client.responses.create(model="random", input="a", tools=[{"type": "web_search"}])


if __name__ == "__main__":
    unittest.main()
