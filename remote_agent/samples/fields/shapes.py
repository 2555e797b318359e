"""The record shapes that are known by name. Adding one is adding a row, and a test.

A field lists its possible paths, separated by spaces; in each record the first that holds something is used.
A row applies where every path in ``when`` is present, and "a/b" there means either.
"""

from __future__ import annotations

from typing import NamedTuple


class Shape(NamedTuple):
    name: str
    when: str = ""
    id: str = ""
    variant: str = ""  # what tells generations with one id apart
    prompt: str = ""
    reasoning: str = ""
    content: str = ""
    tools: str = ""
    finish: str = ""
    tokens: str = ""
    prompt_tokens: str = ""
    token_ids: str = ""
    prompt_ids: str = ""
    mask: str = ""  # says where in the token ids the answer begins
    hidden: str = ""  # signs that the provider withheld the reasoning by design
    error: str = ""
    status: str = ""
    model: str = ""
    place: str = ""  # where reasoning belongs in a record that has no key for it
    reply_at: str = ""  # where a provider's whole reply is kept
    templated: bool = False  # the content is the whole rendered conversation, control tokens and all


PATH_FIELDS = Shape._fields[2:-2]


def with_turn(shape: Shape, turn: str, content: str = "content") -> Shape:
    """The shape, reading its answer from a chat message at ``turn``."""
    keys = ("reasoning_content", "reasoning", "thinking", f"{content}[type=thinking].thinking")
    return shape._replace(
        reasoning=" ".join([*(f"{turn}.{key}" for key in keys), shape.reasoning]),
        content=f"{turn}.{content} {shape.content}",
        tools=f"{turn}.tool_calls {turn}.function_call",
    )


_MESSAGE = "choices[i].message"
_CALLS = "function_call|custom_tool_call|computer_call|mcp_call|local_shell_call|shell_call|apply_patch_call"
_USAGE = "usage.completion_tokens usage.output_tokens"

# What providers reply. One may sit anywhere near the top of a record.
REPLIES = (
    with_turn(
        Shape(
            "chat completion",
            when="choices[0].message",
            id="id",
            prompt="prompt_text",
            reasoning=f"{_MESSAGE}.reasoning_details[*].text {_MESSAGE}.reasoning_details[*].summary "
            f"{_MESSAGE}.content[type=reasoning].reasoning",
            content=f"{_MESSAGE}.refusal",
            finish="choices[i].finish_reason choices[i].stop_reason",
            tokens=_USAGE,
            token_ids="choices[i].token_ids",
            prompt_ids="prompt_token_ids",
            hidden=f"usage.completion_tokens_details.reasoning_tokens {_MESSAGE}.reasoning_details[*].data",
            error="error choices[i].error",
            status="object choices[i].matched_stop",
            model="model",
            place=f"{_MESSAGE}.reasoning_content",
        ),
        _MESSAGE,
    ),
    Shape(
        "text completion",
        when="choices[0].text/choices[0].token_ids choices[0].finish_reason/choices[0].logprobs/object/usage",
        id="id",
        content="choices[i].text",
        finish="choices[i].finish_reason",
        tokens=_USAGE,
        token_ids="choices[i].token_ids",
        prompt_ids="choices[i].prompt_token_ids",
        error="error",
        model="model",
    ),
    Shape(
        "Responses",
        when=f"output[type=message|reasoning|{_CALLS}]/incomplete_details output",
        id="id",
        reasoning="output[type=reasoning].content[*].text output[type=reasoning].summary[*].text",
        content="output[type=message].content[*].text output[type=message].content[*].refusal",
        tools=f"output[type={_CALLS}]",
        finish="incomplete_details.reason status",
        tokens=_USAGE,
        hidden="output[type=reasoning].type usage.output_tokens_details.reasoning_tokens",
        error="error",
        status="status",
        model="model",
        place="output",
    ),
    Shape(
        "Anthropic message",
        when="stop_reason content[0].type/usage.input_tokens role/type",
        id="id",
        reasoning="content[type=thinking].thinking",
        content="content[type=text].text",
        tools="content[type=tool_use|server_tool_use]",
        finish="stop_reason",
        tokens="usage.output_tokens",
        hidden="content[type=redacted_thinking|thinking].type usage.output_tokens_details.thinking_tokens",
        error="error",
        model="model",
        place="content",
    ),
    Shape(
        "Gemini",
        when="candidates[0].content.parts/candidates[0].finishReason/candidates[0].finish_reason/promptFeedback",
        id="responseId response_id",
        reasoning="candidates[i].content.parts[thought=True].text",
        content="candidates[i].content.parts[thought!=True].text",
        tools="candidates[i].content.parts[*].functionCall candidates[i].content.parts[*].function_call",
        finish="candidates[i].finishReason candidates[i].finish_reason",
        tokens="usageMetadata.candidatesTokenCount usage_metadata.candidates_token_count",
        hidden="usageMetadata.thoughtsTokenCount usage_metadata.thoughts_token_count",
        error="error promptFeedback.blockReason prompt_feedback.block_reason",
        model="modelVersion model_version",
        place="candidates[i].content.parts",
    ),
    Shape(
        "Bedrock Converse",
        when="output.message.content stopReason",
        reasoning="output.message.content[*].reasoningContent.reasoningText.text",
        content="output.message.content[*].text",
        tools="output.message.content[*].toolUse",
        finish="stopReason",
        tokens="usage.outputTokens",
        hidden="output.message.content[*].reasoningContent.redactedContent",
        place="output.message.content",
    ),
    Shape(
        "Ollama chat",
        when="message.content done/done_reason/eval_count",
        reasoning="message.thinking",
        content="message.content",
        tools="message.tool_calls",
        finish="done_reason",
        tokens="eval_count",
        error="error",
        model="model",
        place="message.thinking",
    ),
    Shape(
        "Ollama generate",
        when="response done_reason/eval_count",
        reasoning="thinking reasoning reasoning_content",
        content="response",
        finish="done_reason",
        tokens="eval_count",
        error="error",
        model="model",
    ),
    Shape(
        "llama.cpp /completion",
        when="content tokens_predicted stop_type/stopped_limit/id_slot",
        prompt="prompt",
        reasoning="reasoning_content",
        content="content",
        finish="stop_type",
        tokens="tokens_predicted",
        token_ids="tokens",
        error="error",
        model="model",
    ),
    Shape(
        "SGLang /generate",
        when="meta_info.finish_reason/meta_info.completion_tokens",
        id="meta_info.id",
        content="text",
        finish="meta_info.finish_reason.type",
        tokens="meta_info.completion_tokens",
        token_ids="output_ids",
        error="error meta_info.finish_reason.message",
        status="meta_info.finish_reason.matched",
    ),
    Shape(
        "vLLM offline",
        when="outputs[0].text/outputs[0].token_ids outputs[0].finish_reason/request_id",
        id="request_id",
        prompt="prompt",
        content="outputs[i].text",
        finish="outputs[i].finish_reason",
        token_ids="outputs[i].token_ids",
    ),
)

_ROLE, _FROM = "[role=assistant|model]", "[from=gpt|assistant]"

# What batch tools write. Whatever a row leaves out is taken from the reply it holds, or guessed.
WRITERS = (
    Shape(
        "OpenAI batch",
        when="custom_id response.body/response.status_code",
        id="custom_id",
        error="error",
        status="response.status_code",
        reply_at="response.body",
    ),
    Shape(
        "Anthropic batch",
        when="custom_id result.type",
        id="custom_id",
        error="result.error",
        status="result.type",
        reply_at="result.message",
    ),
    Shape(
        "Gemini batch",
        when="request.contents response/status",
        id="custom_id key",
        prompt="request.contents",
        error="error status",
        reply_at="response",
    ),
    Shape(
        "NeMo Gym",
        when="responses_create_params response",
        id="_ng_task_index",
        variant="_ng_rollout_index",
        prompt="responses_create_params.input",
        reply_at="response",
    ),
    Shape(
        "Curator",
        when="generic_request response_message",
        id="generic_request.original_row_idx",
        prompt="generic_request.messages",
        content="response_message",
        finish="finish_reason",
        tokens="token_usage.output",
        error="response_errors",
        reply_at="raw_response",
    ),
    Shape(
        "Inspect",
        when="epoch input target output.choices",
        id="id",
        variant="epoch",
        prompt="input",
        error="error",
        reply_at="output",
    ),
    Shape(
        "garak",
        when="entry_type probe_classname outputs",
        id="uuid",
        variant="status",  # each attempt is logged when it is answered, and again when it is scored
        prompt="prompt.turns[role=user][-1].content.text",
        content="outputs[i].text outputs[i]",
    ),
    Shape(
        "datatrove",
        when="text metadata.rollout_results",
        id="id",
        prompt="text",
        reasoning="metadata.rollout_results[i].reasoning",
        content="metadata.rollout_results[i].text metadata.rollout_results[i]",
        finish="metadata.rollout_results[i].finish_reason",
        tokens="metadata.rollout_results[i].usage.completion_tokens",
        error="metadata.rollout_results[i].error",
    ),
    Shape(
        "lm-eval",
        when="doc_id resps",
        id="doc_id",
        variant="filter doc_hash",
        prompt="arguments.gen_args_0.arg_0 arguments[0][0]",
        content="resps[0][i]",
    ),
    Shape(
        "open-r1",
        when="generations finish_reasons",
        content="generations[i]",
        finish="finish_reasons[i]",
        tokens="api_metadata[i].completion_tokens",
    ),
    Shape(
        "FastChat",
        when="choices[0].turns",
        id="question_id",
        content="choices[i].turns[i].content choices[i].turns[i]",
    ),
    Shape("Qwen2.5-Math", when="code[0] pred gt", content="code[i]"),
    Shape("distilabel", when="distilabel_metadata generation", prompt="instruction", content="generation"),
    Shape("distilabel", when="distilabel_metadata generations", prompt="instruction", content="generations[i]"),
    Shape(
        "NeMo-Skills",
        when="generation num_generated_tokens/_async_position/_full_generation",
        reasoning="reasoning_content",
        content="generation",
        tools="tool_calls",
        finish="finish_reason",
        tokens="num_generated_tokens",
    ),
    Shape(
        "speculators, tokenised",
        when="input_ids loss_mask",
        id="id",
        content="text",
        tools="metadata.is_tool_call",
        finish="metadata.finish_reason",
        tokens="metadata.usage.completion_tokens",
        token_ids="input_ids",
        mask="loss_mask",
        error="metadata.error",
        templated=True,
    ),
    Shape(
        "speculators",
        when="conversations[0].from metadata.finish_reason/metadata.error/metadata.usage",
        id="id",
        prompt="conversations",
        reasoning="metadata.reasoning_content",
        content=f"conversations{_FROM}[-1].value",
        finish="metadata.finish_reason",
        tokens="metadata.usage.completion_tokens",
        error="metadata.error",
    ),
    with_turn(
        Shape(
            "SpecForge", "conversations[0].role status", "id", prompt="conversations", error="error", status="status"
        ),
        f"conversations{_ROLE}[i]",  # every assistant turn is regenerated, so each is a sample
    ),
)
