"""What a field's name suggests. Each list is in order of trust."""

from __future__ import annotations

import functools
import re

from remote_agent.samples.fields.glossary import in_english


def _ranked(names: str) -> dict[str, int]:
    return {name: rank for rank, name in enumerate(names.split())}


def _words(words: str) -> frozenset[str]:
    return frozenset(words.split())


BARE = "value"  # the key under which a text or a list that is no object is read
_MAY_BE_COPIED = "text answer solution result message summary translation a"  # from the input, as likely as not
DOUBTFUL = _words(_MAY_BE_COPIED)
CONTENT = _ranked(
    "generation generated_text generated generated_answer generated_solution generated_response completion response "
    "reply prediction predict pred output_text response_text answer_content final_answer final content output "
    f"output_list assistant {_MAY_BE_COPIED}"
)
REASONING = _ranked(
    "reasoning_content reasoning thinking reasoning_text reasoning_trace thinking_content thinking_trace thinking_text "
    "thinking_trajectory thought think cot chain_of_thought scratchpad"
)
PROMPT = _ranked(
    "prompt question instruction query problem message input user_prompt prompt_text input_text user user_message "
    "origin_prompt question_content question_text question_body conversation contents task request q text content"
)
ID = _ranked(
    "custom_id id sample_id uuid uid idx index row_id example_id item_id doc_id task_id prompt_id question_id qid "
    "problem_id instance_id unique_id _id request_id key _async_position primary_id"
)
FINISH = _ranked("finish_reason done_reason stop_reason finish stop_type")
TOKENS = _ranked(
    "completion_token output_token num_generated_token tokens_completion generated_token num_output_token "
    "num_completion_token n_output_token n_completion_token gen_token response_token tokens_out eval_count "
    "output_token_count"
)
PROMPT_TOKENS = _ranked(
    "prompt_token input_token prompt_eval_count prompt_token_count input_token_count num_prompt_token num_input_token "
    "tokens_evaluated"
)
ANSWER_IDS = _ranked(
    "output_id output_token_id completion_id completion_token_id response_id response_token_id generated_id "
    "generated_token_id generation_id generation_token_id gen_id answer_id output_token completion_token "
    "response_token generated_token response completion output"
)
SEQUENCE_IDS = _ranked("token_id token sequence sequence_id id input_id")  # these may begin with the prompt
PROMPT_IDS = _ranked("prompt_id prompt_token_id input_token_id prompt_token input_token input_id prompt")
MASK = _ranked("loss_mask completion_mask response_mask assistant_mask action_mask label mask")
PROMPT_LENGTH = _ranked("prompt_len prompt_length input_len input_length")
TOOLS = _ranked("tool_call function_call")
MODEL = _ranked("model model_name llm model_path model_id")
ERROR = _ranked("error exception error_message error_msg err api_error llm_error request_error generation_error")

# Words that count anywhere in a name.
PRODUCED = _words("response resp output completion generation generated gen prediction predicted predict pred reply")
ANSWERING = _words("answer ans solution attempt result translation summary chosen rejected")
ASKING = _words("prompt input system question instruction request query problem context passage user template")
PREDICTED = _words("prediction predicted predict pred")
PROMPTED_REASONING = _words("cot chain_of_thought trace")
GRADERS = _words("judge judgment judgement grader reference gold verifier reward")
GOLD = _words(
    "gold golden expected reference ref ground groundtruth truth gt target label correct incorrect true right "
    "canonical ideal"
)
NOT_THE_MODELS = GOLD | _words(
    "judge grader original orig source prompt input system question instruction request param extracted doc example "
    "dataset row item human"
)
MATERIAL = _words("context passage document doc chunk retrieved reranked evidence article schema rubric")  # given to it
# What a job does on the way to an answer, or after it.
ERRANDS = _words("tool execution retrieval retriever evaluation evaluator eval")
ACTS = _words("tool action command cmd function arg argument observation")  # of an agent's step
ARGUMENTS = _words("arg argument kwarg param")  # of a tool call
WORKINGS = _words("trace rationale explanation justification analysis draft plan critique feedback revision step")
GROUNDS = _words("reasoning reason explanation rationale justification")
JUDGING = _words("judge grader judgment judgement verdict evaluation eval assessment")
COPIES = _words("raw full unparsed")
DERIVED = _words("parsed clean cleaned final short normalized normalised processed filtered stripped truncated")
# A name that ends in one of these tells of a text, and holds none.
ATTRIBUTES = _words(
    "id idx type time status length len token count score path file url date timestamp name format mode hash "
    "reason error correct rating category language model version config prefix suffix method strategy style dir by "
    "seed size temperature latency ms"
)
_LINKS = _words("to for from with without given no using")
TRANSCRIPTS = _words("messages conversation dialogue dialog transcript history")
ASIDE = _words("metadata meta extra info")
GRADES = _words("passed pass success score correct is_correct reward")
CALLS = _words("querie call turn step round iteration attempt")  # a count of these means several requests a record

MODEL_FAMILY = re.compile(
    r"(?:^|_)(?:(?:chat)?gpt|llama|qwen|qwq|claude|gemini|gemma|mistral|mixtral|deepseek|kimi|glm|grok|vicuna|olmo"
    r"|falcon|davinci|pegasus|groq|open_?ai|anthropic|phi_?\d"
    r"|(?:o[134]|r1|t5|bart|(?:chat)?bot|llm|ai|baseline|(?:fine_?)?tuned|sft|dpo|lora)(?![a-z0-9]))"
)
# The conditions that an experiment compares, after which it may name each one's answer.
CONDITIONS = _words(
    "rag baseline base vanilla tuned finetuned pretrained shot zeroshot fewshot greedy beam nucleus sampling"
)
_QUALIFIERS = _words("no non with without only zero one few fine pre model search decoding")
BY_A_MODEL = re.compile(r"^(?:model|llm|assistant|gen|generated|predicted|parsed|clean|cleaned|final)_")
# These name the input, which may rightly be answered many times.
_PROMPT_ID = re.compile(r"(?:task|prompt|question|problem|doc|example|item|instance|query)_(?:id|idx|index)|qid")


def unnamed_column(position: int) -> str:
    return f"column {position + 1}"


def is_unnamed(name: str) -> bool:
    """Whether it only gives a position, as pandas' "0" does."""
    return bool(re.fullmatch(r"(?:column_)?\d+", name))


def names_a_prompt(name: str) -> bool:
    return bool(_PROMPT_ID.fullmatch(name.rpartition(".")[2]))


def names_a_condition(words: tuple[str, ...]) -> bool:
    """As "No RAG" and "few_shot" do."""
    own = {word for word in words if not word.isdigit()} - _QUALIFIERS
    return bool(own) and (own <= CONDITIONS or (own <= MATERIAL and words[0] in ("with", "without", "no")))


def differ_by_a_condition(one: frozenset[str], other: frozenset[str]) -> bool:
    """As "response" and "baseline_response" do, or "hint_reply" and "no_hint_reply"."""
    return (
        one != other and one ^ other <= (CONDITIONS | _QUALIFIERS) - {"model"} and not PRODUCED.isdisjoint(one & other)
    )


def holds_no_answers(holder: str) -> bool:
    """Whether the path is that of what was looked up, of what tools returned, or of a verdict."""
    return not (ERRANDS | MATERIAL | {"source", "citation", "search", "step"}).isdisjoint(words_of(holder))


def names_a_copy(key: str) -> bool:
    words = words_of(key)
    return not COPIES.isdisjoint(words) and NOT_THE_MODELS.isdisjoint(words)


def what_is_answered(words: tuple[str, ...]) -> frozenset[str]:
    """The words for the input in a name such as "response to prompt", "answer_without_context" or "output_prompt2"."""
    for at, (word, link) in enumerate(zip(words, words[1:])):
        is_numbered = link in ASKING and any(len(each) == 1 or each.isdigit() for each in words[at + 2 : at + 3])
        if (word in PRODUCED or word == "answer") and (link in _LINKS or is_numbered):
            return ASKING.intersection(words[at + 1 :]).difference(words[:at])
    return frozenset()


def rank_in(ranks: dict[str, int], name: str) -> int | None:
    """A plural counts as its singular."""
    return ranks.get(name, ranks.get(singular(name)))


def singular(word: str) -> str:
    return word[:-1] if word.endswith("s") and word not in ("status", "ans") else word


@functools.lru_cache(maxsize=4096)
def snake(text: str) -> str:
    return re.sub(r"[^a-z0-9_]+", "_", in_english(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text).lower()))


@functools.lru_cache(maxsize=4096)
def words_of(text: str) -> tuple[str, ...]:
    """Each in the singular. A number is a word of its own."""
    return tuple(map(singular, re.findall(r"[a-z]+|\d+", snake(text.replace("[i]", "")))))
