"""Attribute names that both the exporter and the importer use. Of several, the first is the one that is written."""

SESSION = ("gen_ai.conversation.id", "session.id", "langfuse.session.id")
USAGE = {
    "input_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    "output_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    "cached_tokens": (
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
    ),
    "cache_write_tokens": (
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "llm.token_count.prompt_details.cache_write",
    ),
}
# Under `gen_ai.request.`.
PARAMS = ("max_tokens", "temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "seed")

# The conventions have no names for the rest, so they are under `ctxhealth.`.
RECORD = "ctxhealth.record"
STEP = "ctxhealth.step"
TAGS = "ctxhealth.tags"
FRAMEWORK = "ctxhealth.framework"
COST = "ctxhealth.cost_usd"
STEP_FLAGS = ("partial", "from_state", "delegated", "own_rewrite")
STEP_COUNTS = ("estimated_input_tokens", "saved_tokens", "context_window")
# Under `ctxhealth.finding.`.
FINDING_TEXTS = ("kind", "severity", "summary", "advice", "evidence", "episode")
FINDING_COUNTS = ("since_step", "message_index")
