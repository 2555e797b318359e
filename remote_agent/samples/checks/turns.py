"""Where the model's turn went wrong: it wrote the next turn too, or it was given only part of its prompt."""

from __future__ import annotations

import re

from remote_agent.patterns import compile_later
from remote_agent.protocol.samples import Finding
from remote_agent.samples.checks.markers import is_fenced
from remote_agent.samples.checks.splitting import Texts

_NEXT_TURN = compile_later(
    r"\n(?:(?=[#UHuQPI\[*用])(?:(?P<sure>### ?(?:Instruction|Human|User):|user\n|\[INST\] )"
    r"|(?P<chat>(?:\*\*)?(?:User|USER|user|Human|HUMAN)(?::\*\*|\*\*:|:)(?: |$)|用户[：:])"
    r"|(?P<shot>(?:Q|Question|Problem):|\[Question\])|(?P<example>Input:))"
    r"|(?<=[.!?)]assistant\n)(?P<glued>\n))"  # Llama 3's header, with its tokens skipped
)
_REPLY = compile_later(
    r"\n(?:### ?|\*\*)?(?:Assistant|ASSISTANT|assistant|AI|Response|Bot|A|Answer|Solution)(?:\*\*)?:"
    r"|\n(?:assistant|model)\n|\[Answer\]|\[/INST\]|\n(?:助手|助理)[：:]"
)
_ASKS_FOR_TURNS = compile_later(
    r"dialog|conversation|\bscript\b|screenplay|transcript|interview|role.?play|\bchat\b|\bscene\b|\bskit|exchange"
    r"|\bFAQ|quiz|Q ?& ?A|flash ?card|training (?:data|example)|few.shot|prompt (?:format|template)"
    r"|(?:write|generate|create|produce|give|list|make|come up with)\b[^.\n]{0,60}\b(?:questions|problems|examples"
    r"|instructions|pairs|tasks|prompts?)\b|对话|對話|会話",
    re.I,
)
_SHOWS_EXAMPLES = compile_later(r"example|sample|test case|```", re.I)
# The sentence with which old templates open, and which asks for nothing.
_PREAMBLE = compile_later(r"A (?:chat|conversation) between (?:a |an )?[^.]{0,100}\.")
_FEWEST_PROMPT_TOKENS = 16


def ran_on(texts: Texts) -> Finding | None:
    answer = texts.answer
    if not (answer and _may_hold_a_turn(answer, texts) and _NEXT_TURN.search(answer)):
        return None
    prompt = texts.sample.asked
    start = _end_of_echo(answer, prompt.strip())
    turns = _NEXT_TURN.finditer(answer, start)
    turn = next((each for each in turns if not each["example"] or _is_a_new_example(each, prompt)), None)
    if turn is None or _is_meant(answer, start, turn, prompt):
        return None
    at = turn.start() - len("assistant") if turn["glued"] else turn.start() + 1
    header = answer[at : turn.end()].strip()
    is_the_prompts_form = turn["example"] or (f"\n{header}" in f"\n{prompt}" and _REPLY.search(prompt[-60:]))
    if not is_the_prompts_form and (not _is_a_chat_turn(turn) or _ASKS_FOR_TURNS.search(_PREAMBLE.sub("", prompt))):
        return None
    return texts.in_answer("ran-on", f"it goes on with {header!r}, as the next turn", at, len(answer))


def _is_a_new_example(turn: re.Match[str], prompt: str) -> bool:
    """The prompt ends with one input and "Output:", and the answer makes up another and answers that too."""
    if not prompt[-20:].rstrip().endswith("\nOutput:") or "\nInput:" not in f"\n{prompt}":
        return False
    made_up, reply, _ = turn.string[turn.end() :].partition("\nOutput:")
    is_shown = _SHOWS_EXAMPLES.search(turn.string, 0, turn.start()) or _ASKS_FOR_TURNS.search(prompt)
    return bool(reply) and made_up.strip() not in prompt and not is_shown


def _is_meant(answer: str, start: int, turn: re.Match[str], prompt: str) -> bool:
    """The header is part of a dialogue that the answer shows, of a code fence, or of an echo of the prompt."""
    before = answer[start : turn.start()]
    opens_a_dialogue = _NEXT_TURN.match(f"\n{before.lstrip()}") or before.rstrip().rstrip("*").endswith((":", "："))
    if before.startswith("user\n") and len(prompt) > 20 and prompt.strip()[-60:] not in answer:
        opens_a_dialogue = False  # the template left out the assistant's header, so the model chose its own role
    is_an_echo = not start and (
        before.startswith("system\n") or (len(prompt) > 20 and prompt.strip()[-60:] in answer[turn.end() :])
    )
    if turn["glued"]:  # a rendered prompt ends with the first such header
        is_an_echo = before == "assistant" or (not start and before.startswith(("system\n", "user\n")))
    return bool(not before.strip() or opens_a_dialogue or is_an_echo or is_fenced(answer, turn.end()))


def _is_a_chat_turn(turn: re.Match[str]) -> bool:
    """A line such as "User: root" is none, unless a reply follows, or it is the last and is a question or empty."""
    if turn["shot"]:
        return False
    if turn["glued"] or turn[0].startswith("\n#") or _REPLY.search(turn.string, turn.end()):
        return True
    rest = turn.string[turn.end() :].strip()
    return bool(turn["chat"]) and "\n" not in rest and (not rest or rest.endswith(("?", "？")))


def _end_of_echo(answer: str, prompt: str) -> int:
    """Where the model's own words begin, since a script may save the prompt and its template before them."""
    at = answer.find(prompt) if len(prompt) > 20 else -1
    is_echoed = at == 0 or (at > 0 and answer.startswith(("system\n", "user\n")))
    return at + len(prompt) if is_echoed else 0


def _may_hold_a_turn(answer: str, texts: Texts) -> bool:
    """A header with no colon counts only if a reply's header follows it, or ends the prompt."""
    if ":" in answer or "A" in answer or "：" in answer or "I" in answer:
        return True
    return "assistant\n" in answer or "\nmodel\n" in answer or bool(_REPLY.search(texts.sample.asked[-60:]))


def prompt_cut(texts: Texts) -> Finding | None:
    sample = texts.sample
    counted = sample.first(sample.layout.prompt_tokens) if sample.layout.prompt_tokens else None
    if type(counted) is not int or counted < _FEWEST_PROMPT_TOKENS or len(sample.asked) < 4 * counted + 500:
        return None
    # Ollama leaves out what it had cached, so only a count at a context's size says that it cut.
    if sample.layout.prompt_tokens[0].text.endswith("prompt_eval_count") and 8 < counted % 256 < 248:
        return None
    fewest = _fewest_tokens(sample.asked)
    if 1.4 * counted + 100 > fewest:
        return None
    return Finding(
        "prompt-cut", f"the server counted {counted:,} prompt tokens, and the prompt takes at least {fewest:,}"
    )


def _fewest_tokens(text: str) -> int:
    """Fewer than any tokenizer would spend: one for a word, or for three characters of a script without spaces."""
    wide_characters = (len(text.encode("utf-8", "replace")) - len(text)) // 2
    return max(len(text.split()), wide_characters // 3)
