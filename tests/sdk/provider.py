"""Serves the worker in this folder, with a model that waives the fees that it was last sent, and then says so."""

import re
import sys

import uvicorn
from pydantic_ai import ModelResponse, TextPart, ToolCallPart, UserPromptPart
from pydantic_ai.models.function import FunctionModel

sys.path.insert(0, ".")
import worker


def reply(messages, _):
    last = messages[-1].parts[-1]
    if not isinstance(last, UserPromptPart):
        return ModelResponse([TextPart(str(last.content))])
    ids = [int(id) for id in re.findall(r"(?<![\d.])\d+(?![\d.])", last.content)]
    return ModelResponse([ToolCallPart("waive_fees", {"ids": ids})])


worker.MODEL = FunctionModel(reply)
uvicorn.run(worker.app, port=3001)
