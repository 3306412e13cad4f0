"""Renders templates with transformers, for peer_test.go.

Reads {"Templates": [source], "Variables": [object], "Now": time} and prints, for each template, a list with one
outcome for each set of variables.
"""

import json
import sys
import warnings
from datetime import datetime
from typing import Any
from unittest import mock

from jinja2.exceptions import TemplateError
from transformers.utils import chat_template_utils


def render(source: str, variables: dict[str, Any]) -> dict[str, str]:
    try:
        # The filter indent changes a list that it is given, so each rendering gets a copy, as in transformers.
        copy = chat_template_utils._plain_template_data(variables)
        text = chat_template_utils._compile_jinja_template(source).render(**copy)
        text.encode()  # fails for a lone surrogate
    except Exception as error:
        # raise_exception alone raises the base class.
        kind = "refusal" if type(error) is TemplateError else "error"
        return {"Kind": kind, "Text": str(error)}
    return {"Kind": "text", "Text": text}


def main() -> None:
    warnings.simplefilter("ignore")
    request = json.load(sys.stdin.buffer)
    with mock.patch.object(chat_template_utils, "datetime") as clock:
        clock.now.return_value = datetime.fromisoformat(request["Now"]).replace(tzinfo=None)
        outcomes = [[render(source, given) for given in request["Variables"]] for source in request["Templates"]]
    json.dump(outcomes, sys.stdout)


if __name__ == "__main__":
    main()
