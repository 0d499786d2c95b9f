"""What each stop reason means. Relays pass them on untranslated, so no list is one dialect's."""

TOKEN_LIMITS = frozenset(
    {
        *("max_tokens", "model_context_window_exceeded", "length", "model_length"),
        *("max_output_tokens", "max_messages", "reasoning_deadline_exceeded"),
        *("MAX_TOKENS", "CONTINUATION", "TOO_MANY_TOOL_CALLS"),
    }
)
TOOL_CALLS = frozenset({"tool_use", "tool_calls"})
FAILURES = frozenset(
    {
        *("error", "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "MALFORMED_RESPONSE"),
        *("MISSING_THOUGHT_SIGNATURE", "NO_IMAGE"),
    }
)
EXPLAIN_SILENCE = frozenset(
    {
        *("refusal", "stop_sequence", "content_filter", "cancelled", "queued", "in_progress"),
        *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR"),
        *(
            "ESCALATION",
            "PUP_LIMITED_DISABLED",
            "IMAGE_SAFETY",
            "IMAGE_PROHIBITED_CONTENT",
            "IMAGE_RECITATION",
        ),
    }
)
