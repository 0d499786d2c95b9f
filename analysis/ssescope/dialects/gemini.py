"""Gemini's `streamGenerateContent`."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from ssescope import limits
from ssescope.billing import Bill, Metered
from ssescope.dialects.base import Count, Decoded, Dialect, Json, as_json
from ssescope.message import Part, PartKind
from ssescope.results import Usage

_PATH_STEP = re.compile(r"""\[(\d{1,9})\]|\[["'](.*?)["']\]|\.([^.\[]+)""")


class _Wire(Struct, rename="camel", gc=False):
    pass


class _PartialArgument(_Wire):
    json_path: str | None = None
    string_value: str | None = None
    number_value: int | float | None = None
    bool_value: bool | None = None


class _Call(_Wire):
    id: str | None = None
    name: str | None = None
    args: Any = None
    partial_args: list[_PartialArgument] | None = None
    will_continue: bool | None = None


class _Part(_Wire):
    text: str | None = None
    thought: bool | None = None
    function_call: _Call | None = None
    inline_data: Any = None
    file_data: Any = None
    executable_code: Any = None
    code_execution_result: Any = None
    tool_call: Any = None
    tool_response: Any = None
    function_response: Any = None


_OTHER_PARTS = _Part.__struct_fields__[3:]


class _Content(_Wire):
    parts: list[_Part] | None = None


class _Grounding(_Wire):
    web_search_queries: list[str] | None = None


class _Candidate(_Wire):
    index: int | None = None
    content: _Content | None = None
    finish_reason: str | None = None
    grounding_metadata: _Grounding | None = None


class _MediumCount(_Wire):
    modality: str | None = None
    token_count: Count | None = None


class _Usage(_Wire):
    prompt_token_count: Count | None = None
    candidates_token_count: Count | None = None
    thoughts_token_count: Count | None = None
    cached_content_token_count: Count | None = None
    tool_use_prompt_token_count: Count | None = None
    prompt_tokens_details: list[_MediumCount] | None = None
    cache_tokens_details: list[_MediumCount] | None = None
    candidates_tokens_details: list[_MediumCount] | None = None
    service_tier: str | None = None
    traffic_type: str | None = None

    def has_counts(self) -> bool:
        return not (
            self.prompt_token_count is self.candidates_token_count is self.thoughts_token_count is None
        )


class _Feedback(_Wire):
    block_reason: str | None = None


class _Response(_Wire):
    candidates: list[_Candidate] | None = None
    usage_metadata: _Usage | None = None
    prompt_feedback: _Feedback | None = None
    model_version: str | None = None
    response_id: str | None = None
    error: Any = None


class _Answer(Struct):
    """One candidate so far."""

    index: int
    last_part: Part | None = None
    open_call: tuple[Part, Json] | None = None
    finished_at: int | None = None


class Gemini(Dialect[_Response]):
    name = "gemini"
    path = re.compile(r":(streamG|g)enerateContent$")
    decoder = msgspec.json.Decoder(_Response)
    ending = "a finishReason"

    def __init__(self, *context: Any) -> None:
        super().__init__(*context)
        self._answers: dict[int, _Answer] = {}
        self._usage: _Usage | None = None
        self._searches: set[str] = set()

    @staticmethod
    def owns(payload: Json) -> bool:
        return "candidates" in payload or "usageMetadata" in payload or "promptFeedback" in payload

    def read_whole(self, answer: Json) -> None:
        if self.owns(answer):
            self.read_payload(answer)

    def on_done(self, name: bytes | None) -> None:
        self.report("foreign-event", "OpenAI's [DONE] comes in a stream of gemini.")

    def consume(self, payloads: Decoded[_Response]) -> None:
        message, answers = self.message, self._answers
        for response, self.at, name, data in payloads:
            if response.candidates is None or response.error or name:
                self.pass_over(name, data)
            message.id = message.id or response.response_id
            message.model = response.model_version or message.model
            for candidate in response.candidates or ():
                index = candidate.index or 0
                self._read_candidate(
                    answers.get(index) or answers.setdefault(index, _Answer(index)), candidate
                )
            usage = response.usage_metadata
            if usage and usage.has_counts():
                self._usage = usage
            if response.prompt_feedback and (reason := response.prompt_feedback.block_reason):
                self.terminal, self.refused = self.at, True
                self.stop(reason)

    def finish(self, failed: bool, ended_normally: bool) -> None:
        for answer in self._answers.values():
            if answer.open_call:
                answer.open_call[0].restated = as_json(answer.open_call[1]).removesuffix("}")
        endings = [answer.finished_at or 0 for answer in self._answers.values()]
        if endings and all(endings):
            self.terminal = max(endings)
        if self._usage:
            self.message.bill = _bill_for(self._usage, len(self._searches))
        if self._answers and not failed:
            self.require_usage()

    def _read_candidate(self, answer: _Answer, candidate: _Candidate) -> None:
        for part in (candidate.content and candidate.content.parts) or ():
            if part.text:
                self._run_of(answer, "reasoning" if part.thought else "text").add(part.text, self.at)
            elif part.function_call:
                self._read_call(answer, part.function_call)
            elif other := next((name for name in _OTHER_PARTS if getattr(part, name)), None):
                answer.last_part = self.start_part("other", other, None, answer.index)
                answer.last_part.fields = {other: getattr(part, other)}
        if candidate.grounding_metadata:
            self._searches.update(filter(None, candidate.grounding_metadata.web_search_queries or ()))
        if reason := candidate.finish_reason:
            answer.finished_at = self.at
            self.stop(reason)

    def _run_of(self, answer: _Answer, kind: PartKind) -> Part:
        """Neighbouring parts of one kind are increments of one text."""
        if answer.last_part is None or answer.last_part.kind != kind:
            answer.last_part = self.start_part(kind, None, None, answer.index)
        return answer.last_part

    def _read_call(self, answer: _Answer, call: _Call) -> None:
        if answer.open_call is None or call.name:
            part = answer.last_part = self.start_part("tool_call", "functionCall", None, answer.index)
            part.id, part.name = call.id, call.name
            answer.open_call = part, {}
        part, arguments = answer.open_call
        if isinstance(call.args, dict):
            arguments |= call.args
        elif call.args is not None:
            part.add(as_json(call.args), self.at)
            part.last_event, answer.open_call = self.at, None
            return
        for fragment in call.partial_args or ():
            values = fragment.string_value, fragment.number_value, fragment.bool_value
            value = next((value for value in values if value is not None), None)
            _assign(arguments, fragment.json_path or "", value)
            part.add(None if value is None else str(value), self.at)
        if not call.will_continue:
            if part.pieces:
                part.restated = as_json(arguments)
            else:
                part.add(as_json(arguments), self.at)
            part.last_event, answer.open_call = self.at, None


def _assign(arguments: Json, json_path: str, value: object) -> None:
    """Set the value at a path such as `$.stops[0].name`. Strings arrive in pieces, which are joined."""
    found = _PATH_STEP.findall(json_path[: 2 * limits.JSON_DEPTH])
    steps: list[Any] = [int(index) if index else quoted or plain for index, quoted, plain in found]
    node: Any = arguments
    for step, following in zip(steps, [*steps[1:], None], strict=False):
        if isinstance(node, list) and isinstance(step, int) and step <= len(node):
            node += [None] * (step == len(node))
        elif isinstance(node, dict) and isinstance(step, str):
            node.setdefault(step, None)
        else:
            return
        if following is None:
            is_continued = isinstance(node[step], str) and isinstance(value, str)
            node[step] = node[step] + value if is_continued else value
        elif node[step] is None:
            node[step] = [] if isinstance(following, int) else {}
        node = node[step]


def _of_medium(counts: list[_MediumCount] | None, modality: str) -> int:
    return sum(count.token_count or 0 for count in counts or () if count.modality == modality)


def _bill_for(reported: _Usage, searches: int) -> Bill:
    """Only Gemini counts thoughts and the prompts of built-in tools beside its output and input."""
    usage = Usage(cache_read=reported.cached_content_token_count, reasoning=reported.thoughts_token_count)
    if reported.prompt_token_count is not None or reported.tool_use_prompt_token_count:
        uncached = max((reported.prompt_token_count or 0) - (usage.cache_read or 0), 0)
        usage.input = uncached + (reported.tool_use_prompt_token_count or 0)
    if reported.candidates_token_count is not None or usage.reasoning is not None:
        usage.output = (reported.candidates_token_count or 0) + (usage.reasoning or 0)
    cached_audio = _of_medium(reported.cache_tokens_details, "AUDIO")
    metered = Metered(
        usage,
        input_audio=max(_of_medium(reported.prompt_tokens_details, "AUDIO") - cached_audio, 0),
        cache_read_audio=cached_audio,
        output_audio=_of_medium(reported.candidates_tokens_details, "AUDIO"),
        output_image=_of_medium(reported.candidates_tokens_details, "IMAGE"),
    )
    return Bill([metered], reported.service_tier or reported.traffic_type, web_searches=searches)
