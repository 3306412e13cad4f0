"""LangChain, over both chat completions and responses, against the server of TestClientsOfTheCommand."""

import functools
import operator
import os
import unittest

from langchain_core.messages import HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI, OpenAI
from records import FORECAST, Trip, Weather

SERVER = {"base_url": f"http://{os.environ['ADDRESS']}/v1", "api_key": os.environ["KEY"], "max_retries": 0}
ASKED = [HumanMessage("Plan a trip.")]


class Chat(unittest.TestCase):
    uses_responses = False

    def model(self, name: str = "random", **options: object) -> ChatOpenAI:
        return ChatOpenAI(model=name, use_responses_api=self.uses_responses, stream_usage=True, **options, **SERVER)

    def test_structured_output(self) -> None:
        for method in "json_schema", "function_calling":
            planner = self.model(temperature=1.2).with_structured_output(Trip, method=method)
            self.assertIsInstance(planner.invoke(ASKED), Trip)
            *_, last = planner.stream(ASKED)
            self.assertIsInstance(last, Trip)

    def test_round_of_a_call(self) -> None:
        caller = self.model(temperature=1.2).bind_tools([Weather], tool_choice="Weather")
        for message in caller.invoke(ASKED), functools.reduce(operator.add, caller.stream(ASKED)):
            (call,) = message.tool_calls
            Weather.model_validate(call["args"])
            messages = [*ASKED, message, ToolMessage(FORECAST, tool_call_id=call["id"])]
            answer = self.model("thinking").bind_tools([Weather]).invoke(messages)
            self.assertEqual(answer.text, "Yes")
            # The template spells the call anew, so its tokens are not those that the model happened to write.
            before = message.usage_metadata["input_tokens"] + len(call["name"])
            self.assertGreater(answer.usage_metadata["input_tokens"], before + len(FORECAST))

    def test_conversation_with_reasoning(self) -> None:
        model = self.model("thinking")
        for message in model.invoke(ASKED), functools.reduce(operator.add, model.stream(ASKED)):
            self.assertEqual(message.text, "Yes")
            self.assertEqual(model.invoke([*ASKED, message, *ASKED]).text, "Yes")


class Responses(Chat):
    uses_responses = True


class Completions(unittest.TestCase):
    def test_batch(self) -> None:
        self.assertEqual(OpenAI(model="thinking", temperature=0, **SERVER).batch([">", "Y"]), ["Yes", "es"])


if __name__ == "__main__":
    unittest.main()
