"""Telling a sample that could not be decoded from one that is empty."""

from remote_agent.protocol.findings import EMPTY, ERROR
from remote_agent.protocol.samples import Sample


def is_only_token_ids(sample: Sample) -> bool:
    """It has tokens and no text, and the checks took that for neither an empty answer nor a failure."""
    has_text = sample.content is not None or sample.reasoning or sample.tool_calls
    return bool(sample.tokens) and not has_text and {EMPTY, ERROR}.isdisjoint(sample.codes)
