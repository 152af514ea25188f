"""Reads from a provider's refusal how long a reply may be.

`maxTokens` is an upper bound, and real files set it far above what any model writes. Providers
refuse such a request, and most have no way to ask for the limit beforehand.
"""

import re

MIN_TOKENS = 256
"""With less room than this for a reply, it is the conversation that is too long."""

MAX_LOWERINGS = 8

_LIMITS = [
    re.compile(each)
    for each in (
        r"supports at most (?P<most>\d+) completion tokens",  # OpenAI
        r"> (?P<most>\d+), which is the maximum allowed number of output tokens",  # Anthropic
        r"exceed context limit: (?P<used>\d+) \+ \d+ > (?P<most>\d+)",  # Anthropic
        r"maxOutputTokens value .* to (?P<above>\d+) \(exclusive\)",  # Google
        r"range of max_tokens (is|should be) \[1, (?P<most>\d+)\]",  # DeepSeek, Alibaba
        r"tokens` must be less than or equal to `(?P<most>\d+)`",  # Groq
        r"greater than max_model_len=(max_total_tokens=)?(?P<most>\d+)",  # vLLM
        r"context length is (?P<most>\d+) .* request has (?P<used>\d+) input tokens",  # vLLM
        r"context length is (?P<most>\d+) .*\((?P<used>\d+) in the messages",  # OpenAI, vLLM
    )
]
_NO_ROOM = re.compile(r"requested \d+ output tokens and your prompt contains")
"""Newer releases of vLLM stop counting a prompt at the point where it does not fit."""


def lowered(asked: int, refusal: str) -> int | None:
    """The lower limit to ask for, if the refusal is about the one that was asked for."""
    refusal = refusal[:1000]
    if found := next(filter(None, (each.search(refusal) for each in _LIMITS)), None):
        number = {name: int(digits) for name, digits in found.groupdict().items()}
        room = number["above"] - 1 if "above" in number else number["most"] - number.get("used", 0)
    elif _NO_ROOM.search(refusal):
        room = asked // 2
    else:
        return None
    return room if MIN_TOKENS <= room < asked else None
