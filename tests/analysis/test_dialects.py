import json

import pytest

from ssescope.results import Usage
from tests.support.wire import (
    CHAT,
    DONE,
    GEMINI,
    RESPONSES,
    analyzed,
    anthropic,
    block_delta,
    block_start,
    block_stop,
    call_chunk,
    call_item,
    candidate,
    chat,
    chunk,
    data,
    found,
    message_end,
    message_item,
    message_start,
    named,
    responses,
    text_block,
    tool_block,
    usage_chunk,
)


def calls(analysis):
    return [(call.name, call.input) for call in analysis.message.tool_calls]


@pytest.mark.parametrize(
    ("events", "path", "dialect"),
    [
        ([named("ping"), *anthropic()], "/anywhere", "anthropic"),
        ([data({"choices": [], "object": ""}), *chat()], "/anywhere", "openai-chat"),
        (responses(), "/anywhere", "openai-responses"),
        ([candidate("Hi")], "/anywhere", "gemini"),
        ([data({"jsonrpc": "2.0"})], CHAT, "sse"),
        ([named("ping"), data({"error": "no"})], CHAT, "openai-chat"),
        ([], RESPONSES + "/resp_1", "openai-responses"),
        ([], GEMINI, "gemini"),
        ([], "/v1/messages/count_tokens", "sse"),
    ],
)
def test_content_decides_the_dialect_and_the_path_only_when_it_cannot(events, path, dialect):
    assert analyzed(events, path).result.dialect == dialect


def test_anthropic_blocks_accumulate_by_index():
    first, second = tool_block(2, '{"a"', ": 1}"), tool_block(3, '{"b"', ": 2}", name="other")
    analysis = analyzed(
        anthropic(
            block_start(0, "thinking", thinking=""),
            block_delta(0, "thinking_delta", thinking="Hm."),
            block_delta(0, "signature_delta", signature="sig"),
            block_stop(0),
            block_start(1, text="It ", citations=None),
            block_delta(1, "citations_delta", citation={"url": "u"}),
            block_delta(1, text="is."),
            block_stop(1),
            *(event for pair in zip(first, second, strict=True) for event in pair),
            *tool_block(4, '{"query": "q"}', kind="server_tool_use"),
            *tool_block(5, input={"whole": True}),
            block_start(6, "new_block", novel=1),
            block_stop(6),
            reason="tool_use",
        )
    )
    message = analysis.message
    assert (message.reasoning, message.text, found(analysis)) == ("Hm.", "It is.", {})
    assert calls(analysis) == [("look_up", {"a": 1}), ("other", {"b": 2}), ("look_up", {"whole": True})]
    assert message.parts[0].fields["signature"] == "sig"
    assert message.parts[1].fields["citations"] == [{"url": "u"}]
    assert message.parts[4].input == {"query": "q"}
    assert message.parts[6].fields == {"type": "new_block", "novel": 1}


def test_a_partial_answer_is_kept_when_the_stream_fails():
    analysis = analyzed([*anthropic()[:3], named("error", error={"type": "api_error", "message": "Oops"})])
    assert (analysis.message.text, analysis.message.error) == ("Hello", "api_error: Oops")
    assert analysis.result.usage_is_lower_bound


def test_a_fallback_withdraws_a_block_and_bills_only_what_was_served():
    def fallback(category):
        iterations = [
            {"type": "message", "input_tokens": 100, "output_tokens": 0},
            {
                "type": "fallback_message",
                "model": "claude-haiku-4-5",
                "input_tokens": 200,
                "output_tokens": 5,
            },
        ]
        return analyzed(
            anthropic(
                *text_block(0, "Never")[:-1],
                block_stop(0, incomplete=True),
                block_start(0, "fallback", to={"model": "claude-haiku-4-5"}, trigger={"category": category}),
                block_stop(0),
                *text_block(1, "Sure"),
                iterations=iterations,
            )
        )

    free = fallback("cyber")
    assert (free.message.text, free.result.model, found(free)) == ("Sure", "claude-haiku-4-5", {})
    assert free.result.cost_usd == pytest.approx(200 * 1e-6 + 5 * 5e-6)
    assert fallback("bio").result.cost_usd == pytest.approx(free.result.cost_usd + 100 * 3e-6)


def test_anthropic_usage_overwrites_and_keeps_what_is_not_sent_again():
    start = message_start(
        cache_read_input_tokens=7,
        cache_creation_input_tokens=30,
        cache_creation={"ephemeral_5m_input_tokens": 10, "ephemeral_1h_input_tokens": 20},
    )
    end = message_end(
        input_tokens=12, cache_read_input_tokens=None, server_tool_use={"web_search_requests": 2}
    )
    result = analyzed([start, *text_block(0, "a"), *end]).result
    assert result.usage == Usage(12, 7, 30, 10, 20, 5, None)
    assert result.cost_usd == pytest.approx((12 * 3 + 7 * 0.3 + 10 * 3.75 + 20 * 6 + 5 * 15) / 1e6 + 0.02)


def test_chat_keeps_choices_and_kinds_of_content_apart():
    analysis = analyzed(
        [
            chunk(reasoning_content="Hm.", reasoning="Hm."),
            chunk(index=1, content="Second"),
            chunk(
                content=[{"type": "thinking", "thinking": [{"text": " So."}]}, {"type": "text", "text": "A"}]
            ),
            chunk(content="nswer", refusal="No."),
            call_chunk(0, "a", name="f", arguments='{"x"'),
            call_chunk(1, "b", name="g", arguments={"parsed": True}),
            call_chunk(0, arguments=": 1}"),
            chunk("stop", index=1),
            chunk("tool_calls"),
            DONE,
        ],
        CHAT,
    )
    message = analysis.message
    assert (message.text, message.reasoning, message.refusal, found(analysis)) == (
        "Answer",
        "Hm. So.",
        "No.",
        {},
    )
    assert calls(analysis) == [("f", {"x": 1}), ("g", {"parsed": True})]


def test_colliding_chat_calls_are_read_apart():
    fragments = [
        call_chunk(0, "a", name="f", arguments='{"x":'),
        call_chunk(0, "b", name="g", arguments="{}"),
    ]
    analysis = analyzed(chat(*fragments, call_chunk(0, "a", arguments="1}")), CHAT)
    assert calls(analysis) == [("f", {"x": 1}), ("g", {})]


@pytest.mark.parametrize(
    ("reported", "usage"),
    [
        ({}, Usage(input=10, output=5)),
        ({"prompt_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 1}}, Usage(5, 4, 1, output=5)),
        ({"prompt_cache_hit_tokens": 4}, Usage(6, 4, output=5)),
        ({"prompt_tokens_details": {"cached_tokens": 40}}, Usage(10, 40, output=5)),
        ({"prompt_tokens_details": {"audio_tokens": 7}, "total_tokens": 22}, Usage(17, output=5)),
        (
            {"completion_tokens_details": {"reasoning_tokens": 3}, "total_tokens": 15},
            Usage(10, output=5, reasoning=3),
        ),
        (
            {"completion_tokens_details": {"reasoning_tokens": 3}, "total_tokens": 18},
            Usage(10, output=8, reasoning=3),
        ),
        ({"completion_tokens_details": {"reasoning_tokens": 9}}, Usage(10, output=14, reasoning=9)),
        ({"prompt_tokens": "many", "completion_tokens": 5.0}, Usage(output=5)),
        ({"prompt_tokens": -1, "completion_tokens": 10**30}, None),
    ],
)
def test_chat_usage_in_the_terms_of_the_bill(reported, usage):
    assert analyzed(chat(chunk(content="a"), usage_chunk(**reported)), CHAT).result.usage == usage


def test_twelve_hour_cache_writes_are_not_priced_as_short_ones():
    def cost(lifetime):
        details = {"cache_write_tokens": 8, "cache_write_tokens_details": {lifetime: 8}}
        usage = {"input_tokens": 10, "output_tokens": 5, "input_tokens_details": details}
        return analyzed(responses(usage=usage), RESPONSES).result.cost_usd

    assert cost("ttl_30m_tokens") > 0
    assert cost("ttl_12h_tokens") is None


def test_a_gateway_may_state_its_charge():
    assert analyzed(chat(chunk(content="a"), usage_chunk(cost=0.25)), CHAT).result.stated_cost_usd == 0.25
    for stated, cost in [("0.5", 0.5), ("0.0", None), ("None", None), ("nan", None)]:
        headers = [("x-litellm-response-cost", stated)]
        assert analyzed(chat(), CHAT, headers=headers).result.stated_cost_usd == cost


def test_responses_items_interleave_and_may_come_only_in_the_ending():
    first, second = call_item(1, '{"a":', "1}"), call_item(2, '{"b":', "2}")
    interleaved = [event for pair in zip(first, second, strict=True) for event in pair]
    analysis = analyzed(responses(*message_item(0, "Hi"), *interleaved), RESPONSES)
    assert (analysis.message.text, calls(analysis)) == ("Hi", [("look_up", {"a": 1}), ("look_up", {"b": 2})])
    output = [{"type": "message", "content": [{"type": "output_text", "text": "Whole"}]}]
    assert analyzed(responses(named("keepalive"), output=output), RESPONSES).message.text == "Whole"


def test_a_resumed_response_has_its_whole_text():
    assert analyzed(responses()[4:], RESPONSES + "/resp_1?starting_after=3").message.text == "Hello there"


def test_gemini_parts_and_usage():
    counts = {"cachedContentTokenCount": 4, "thoughtsTokenCount": 3, "toolUsePromptTokenCount": 20}
    analysis = analyzed(
        [
            candidate({"text": "Hm.", "thought": True}, "Hel"),
            candidate("Other", index=1, reason="STOP"),
            candidate("lo", {"functionCall": {"name": "f", "args": {"a": 1}}}, reason="STOP", **counts),
            data({"usageMetadata": {"trafficType": "ON_DEMAND"}}),
        ],
        GEMINI,
    )
    assert (analysis.message.reasoning, analysis.message.text, calls(analysis)) == (
        "Hm.",
        "Hello",
        [("f", {"a": 1})],
    )
    assert analysis.result.usage == Usage(26, 4, output=8, reasoning=3)
    assert analysis.result.requested_model == "gemini-2.5-flash"


def test_vertex_streams_arguments_by_path():
    def more(path, **value):
        return candidate(
            {"functionCall": {"partialArgs": [{"jsonPath": path, **value}], "willContinue": True}}
        )

    events = [
        candidate({"functionCall": {"name": "plan", "willContinue": True}}),
        more("$.stops[0].name", stringValue="To"),
        more("$.stops[0].name", stringValue="kyo"),
        more("$.stops[1]['by train']", boolValue=False),
        more("$.days", numberValue=3),
        candidate({"functionCall": {}}, reason="STOP"),
    ]
    stops = [{"name": "Tokyo"}, {"by train": False}]
    assert calls(analyzed(events, GEMINI)) == [("plan", {"stops": stops, "days": 3})]
    assert calls(analyzed(events[:-1], GEMINI)) == [("plan", None)]


def test_a_field_of_the_wrong_type_does_not_lose_the_rest_of_its_event():
    odd = {
        "id": 7,
        "model": [],
        "choices": [None, {"delta": {"content": "kept", "tool_calls": 3}}],
        "usage": 1,
    }
    analysis = analyzed(chat(data(odd)), CHAT)
    assert (analysis.message.text, found(analysis)) == ("kept", {})


WHOLE_ANSWERS = {
    "/v1/messages": {
        "type": "message",
        "content": [
            {"type": "text", "text": "Hi"},
            {"type": "tool_use", "id": "t", "name": "f", "input": {"a": 1}},
        ],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 10, "output_tokens": 5},
    },
    CHAT: {
        "choices": [
            {
                "message": {
                    "content": "Hi",
                    "tool_calls": [{"function": {"name": "f", "arguments": '{"a":1}'}}],
                },
                "finish_reason": "tool_calls",
            }
        ],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5},
    },
    RESPONSES: {
        "object": "response",
        "error": None,
        "output": [
            {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]},
            {"type": "function_call", "name": "f", "arguments": '{"a":1}'},
        ],
        "usage": {"input_tokens": 10, "output_tokens": 5},
    },
    "/v1beta/models/gemini-2.5-flash:generateContent": json.loads(
        candidate("Hi", {"functionCall": {"name": "f", "args": {"a": 1}}}, reason="STOP")[6:]
    ),
}


@pytest.mark.parametrize("path", WHOLE_ANSWERS)
def test_a_call_that_was_not_streamed_is_billed_and_not_judged(path):
    body = json.dumps(WHOLE_ANSWERS[path], indent=1)
    how = {"content_type": "application/json", "model": "gpt-4o"}
    analysis = analyzed([body[:30], body[30:]], path, stream=False, times=[40, 41], **how)
    result = analysis.result
    assert (analysis.message.text, calls(analysis)) == ("Hi", [("f", {"a": 1})])
    assert (result.streaming, result.outcome, result.usage) == (False, "complete", Usage(10, output=5))
    assert (result.findings, result.buffering, result.events) == ([], None, 0)
    assert (result.timing.duration_s, result.timing.ttft_s, result.timing.gap_max_s) == (41, None, None)
    assert result.cost_usd > 0

    unwanted = analyzed([body], path, stream=True, **how)
    assert (found(unwanted), unwanted.result.cost_usd) == ({"not-a-stream": "error"}, result.cost_usd)


def test_a_call_that_was_not_streamed_can_fail_or_be_cut():
    how = {"content_type": "application/json", "stream": False}
    assert analyzed(['{"error": "no"}'], status=500, **how).result.outcome == "failed"
    assert analyzed(['{"type": "mess'], end="upstream_closed", **how).result.outcome == "incomplete"
