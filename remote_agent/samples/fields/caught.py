"""What a script's "except" writes in place of the answer."""

from __future__ import annotations

import re

from remote_agent.patterns import compile_later

LONGEST = 2000
_OPENING = compile_later(
    r"\s*(?:\$ERROR\$$|[\[<(]?(?:(?:API|LLM|Request|Generation|Model|Inference)[ _])?"
    r"(?:ERROR|Error|error|EXCEPTION|Exception|FAILED|错误|エラー)(?: code| occurred| generating[^:\n]{0,30}"
    r"| (?:in|during|calling|processing|while) [^:\n]{1,40})?(?:[\]>):：]| - |$)"
    r"|An? (?:unexpected )?(?:error|exception) (?:has )?occurred[^:\n]{0,40}:|Traceback \(most recent call last\):"
    r"""|\{'error': (?:'[^']+'|"[^"]+"|\{.+\})\}\s*$|\{\s*"error":\s*\{\s*"(?:message|code|type)":"""
    r"|(?:openai|litellm|httpx|requests)\.[\w.]+:|(?:APIConnection|APITimeout|RateLimit|BadRequest)Error\b"
    # What str() or repr() makes of a client's usual exceptions
    r"|(?:Request timed out|Connection error|Internal Server Error|\w*Timeout\w*\('?'?\)|(?:KeyError: )?'choices')\.?$"
    r"|HTTPS?ConnectionPool\(host=|(?:\w+Error: )?CUDA (?:out of memory\. Tried|error:)|'NoneType' object [^.\n]{5,60}$"
    r"|(?:API (?:call|request)|Request|Generation|Inference) failed(?:[:.]?$|: | after \d)"
    r"|Failed to (?:generate|get) (?:an? )?(?:response|answer|completion)(?:\.?$|: | after \d)"
    r"|(?:Sorry, (?:an error|I encountered an error)|抱歉，[^:：\n]{0,12}错误)[^:：\n]{0,50}[:：] ?[ -~]{8}"
    r"|(?:[A-Z][\w.-]* ){0,2}API (?:[Ee]rror|call failed)(?: (?:has )?occurred)?[.!]?$"
    r"|<html>\s*<head>\s*<title>50[234] )"
)
_OF_THE_NETWORK = compile_later(
    r"^\$ERROR|timed out|connection ?(?:error|refused|reset)|error code: [45]\d\d|rate.?limit|max retries", re.I
)
_OF_THE_NETWORK_OPENING = compile_later(r"\[?(?:API[ _])?(?:ERROR|Error|Exception)\b")
_ABOUT_ERRORS = compile_later(
    r"error|exception|traceback|\bbug|mistake|\braise|\bfail|\blog\b|terminal|\b50[0234]\b|错误|エラー", re.I
)
_ABOUT_LOGS = compile_later(r"\[ERROR\]|\blog(?:s|ger|ging)?\b|terminal|console|\bprint|\boutput", re.I)

# What a client's or a server's message speaks of. A model's remark on someone's code may speak of the second too.
_OF_A_REQUEST = compile_later(
    r"\b(?:api|model|server|request|response|token|quota|context (?:length|window)|json|cuda|memory|client"
    r"|generat\w+|ollama|openai|connect\w*|time ?out|retr(?:y|ies))s?\b",
    re.I,
)
_OF_CODE = compile_later(
    r"\w(?:Error|Exception)\b|object (?:has|is|of)|\b(?:key|argument|attribute|module|pars\w+)s?\b"
)
_OF_A_MACHINE = compile_later(r"""\bErrno|\b[45]\d\d\b|https?:|\{["']|NoneType|^\W*\w+\W+'\w+'$""")
_LONGEST_MESSAGE = 60  # words
_SENTENCE_END = compile_later(r"[a-z)\"'`][.!?](?:\s+[A-Z]|\s*$)|[。！？]")
_OF_A_REPORT = compile_later(r"\n\W*(?:Correct\w*|Fix\w*|Explanation|Suggest\w+|Solution|Reason\w*|Answer|Cause)\b|```")
_FEWEST_REPORTS = 5


def looks_caught(answer: str) -> bool:
    return bool(_OPENING.match(answer) or _OF_THE_NETWORK_OPENING.match(answer))


def is_of_the_network(message: str) -> bool:
    return bool(_OF_THE_NETWORK.search(message[:120]))


def are_reports(answers: list[str]) -> bool:
    """Whether the task is to name errors: many answers do, each in its own words, and few as a program would."""
    named = [answer for answer in answers if looks_caught(answer)]
    own_words = {re.sub(r"\d+|'[^']*'", "", answer) for answer in named if _is_a_remark(answer, seems_answered=True)}
    return len(own_words) >= max(_FEWEST_REPORTS, len(named) / 2)


def is_caught(answer: str, prompt: str, seems_answered: bool) -> bool:
    """For one that looks so. Where the prompt is about errors, only a failure of the network is sure.

    ``seems_answered`` if something else in the record or its file shows that the model replied.
    """
    if _OF_A_REPORT.search(answer) and not answer.startswith("Traceback"):
        return False
    if is_of_the_network(answer):
        return True
    if not _OPENING.match(answer):
        return False
    if _is_a_remark(answer, seems_answered):
        return False
    if answer.startswith("[ERROR]") and "\n" not in answer.strip():  # a model writes this only as a program's output
        return not _ABOUT_LOGS.search(prompt)
    is_a_sentence = answer.startswith("Error: ") and answer[7:8].islower() and answer.endswith(".")
    return answer.lstrip().startswith("API") or not (is_a_sentence or _ABOUT_ERRORS.search(prompt))


def _is_a_remark(answer: str, seems_answered: bool) -> bool:
    """Whether what follows "Error:" is in a model's words. The more it is like a program's, the more that takes."""
    if not answer.startswith(("Error: ", "ERROR: ", "错误：")) or _OF_A_MACHINE.search(answer):
        return False
    if _OF_A_REQUEST.search(answer):
        return answer.count(" ") > _LONGEST_MESSAGE
    if _OF_CODE.search(answer):
        return seems_answered and _is_in_sentences(answer)
    return seems_answered or _is_in_sentences(answer)


def _is_in_sentences(answer: str) -> bool:
    """Several, or a long one."""
    sentences = len(_SENTENCE_END.findall(answer))
    return sentences > 1 or (sentences == 1 and answer.count(" ") >= 8)
