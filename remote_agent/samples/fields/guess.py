"""Guessing the fields that stand round the answer in an ad-hoc record, from their names and values."""

from __future__ import annotations

import re
from typing import Any, Callable

from remote_agent.samples.fields import names
from remote_agent.samples.fields.caught import is_of_the_network
from remote_agent.samples.fields.leaves import Leaf, gather, in_step
from remote_agent.samples.fields.paths import path, split_paths
from remote_agent.samples.fields.values import is_message

_OTHER_ID = re.compile(r"(?!.*(?:run|model|job|batch|session|user|worker|gpu|shard|dataset|source|group)).+_(?:id|idx)")
_INDEX = re.compile(
    r"(?:sample|gen|generation|rollout|repeat|rep|trial|run|completion|response|choice|candidate|turn|replica|epoch|pass)"
    r"(?:_?(?:idx|index|id|num|number|no|n))?|index|idx|seed|n|k|i|llm|temperature|step|round|iteration"
    r"|(?:model|dataset|subset|split|task|benchmark|category|subject|lang|language|source|method|variant|condition)"
    r"(?:_name|_id|_type)?|data_source"
    r"|(?:(?:prompt|system|task|eval)_)?(?:template|style|mode|setting|strategy|persona)|(?:prompt|task)_(?:type|variant)"
)
# These may differ when a row is redone, so they tell no conditions apart.
_OF_THE_ATTEMPT = re.compile(
    r"time|date|stamp|created|host|worker|pid|rank|gpu|shard|job|uuid|request|finish|stop|status|error|token|score"
    r"|reward|correct|latency|cost|answer|pred|reason|think|content|usage|object|^ts$|_at$"
)
_HTTP_STATUS = ("status_code", "http_status")
_MOST_CONDITIONS = 8
_LONGEST_USUAL_TOKEN = 8  # characters, over a whole text
_GOLD = ("answer", "solution", "label", "target", "gold", "ground_truth")
_VERDICTS = ("judgment", "judgement", "verdict", "grade", "rating")
_GRADES = ("passed", "pass", "correct", "incorrect", "accepted", "wrong")
_SETTINGS = frozenset("none minimal low medium high xhigh on off auto enabled disabled true false yes no".split())  # noqa: SIM905


class Guesser:
    def __init__(self, records: list[dict[str, Any]]) -> None:
        self.records = records
        self.leaves = gather(records)

    def keys(self) -> tuple[str, ...]:
        return tuple(
            leaf.path for leaf in self.leaves.values() if not any(type(value) is dict for value in leaf.values)
        )

    def best(self, ranks: dict[str, int], accept: Callable[[Leaf], bool]) -> str:
        """The shallowest path with one of those names, or "" if there is none."""
        found = []
        for leaf in self.leaves.values():
            rank = names.rank_in(ranks, leaf.name)
            if rank is not None and leaf.words.isdisjoint(names.GRADERS) and accept(leaf):
                found.append((leaf.depth, rank, leaf.order, leaf.path))
        return min(found)[-1] if found else ""

    def reasoning(self, content: str) -> str:
        """Only beside the content: elsewhere, "reasoning" is a gold label or a setting."""
        own = self.leaves.get(content)
        parent = own.parent if own else content.rpartition(".")[0]
        namesake = own and self.namesake(own, names.REASONING)
        found = [(not namesake.texts, -200, namesake.path)] if namesake else []
        for leaf in self.leaves.values():
            name = names.BY_A_MODEL.sub("", leaf.name)
            rank = names.rank_in(names.REASONING, name)
            is_beside = leaf.parent == parent or name == "reasoning_content"
            if rank is None or leaf is own or not (is_beside and leaf.holds(str) and in_step(leaf, content)):
                continue
            is_setting = leaf.texts and _SETTINGS.issuperset(text[:9].lower() for text in leaf.texts)
            if not is_setting and not (own and name == leaf.name and self._is_anothers(leaf, own)):
                is_empty = not any(leaf.values)
                found.append((is_empty, rank - 100 * (name != leaf.name), leaf.path))
        if found:
            return min(found)[2]
        return f"{content}[type=thinking].thinking" if own and own.is_in_parts else ""

    def namesake(self, content: Leaf, ranks: dict[str, int]) -> Leaf | None:
        """As r1_reasoning is to r1_response, response_thinking to response, or reasoning_b to response_b."""
        head, _, tail = content.name.rpartition("_")
        for leaf in self.leaves.values():
            if (
                leaf is content
                or leaf.parent != content.parent
                or not (leaf.holds(str) and in_step(leaf, content.path))
            ):
                continue
            rests = [leaf.name[len(stem) + 1 :] for stem in (content.name, head) if leaf.name.startswith(f"{stem}_")]
            if head in names.CONTENT and len(tail) <= 2 and leaf.name.endswith(f"_{tail}"):
                rests.append(leaf.name[: -len(tail) - 1])
            if any(rest in ranks for rest in rests):
                return leaf
        return None

    def _is_anothers(self, reasoning: Leaf, content: Leaf) -> bool:
        """Fields are added in order, so reasoning before a gold answer is gold, and after a verdict is a judge's."""
        if reasoning.name == "reasoning_content" or len(reasoning.texts) < len(self.records):
            return False
        low, high = sorted((reasoning.order, content.order))
        owners = _GOLD if reasoning.order < content.order else _VERDICTS
        return any(leaf.name in owners for leaf in self.leaves.values() if low < leaf.order < high)

    def prompt(self, content: str) -> str:
        answer = self.leaves.get(content)

        def accept(leaf: Leaf) -> bool:
            is_text = leaf.holds(str) or all(
                type(value) is list and any(map(is_message, value)) for value in leaf.values
            )
            is_in_step = "[i]" not in leaf.path or self._are_parallel(leaf.path, content)
            is_own = content in (leaf.path, f"{leaf.path}[-1]")
            is_own |= leaf.is_in_parts and content.startswith(f"{leaf.path}[")
            is_a_headers = bool(answer and answer.first_in.keys().isdisjoint(leaf.first_in))
            is_own |= bool(answer and _is_vague(leaf) and leaf is not answer and leaf.values == answer.values)
            is_something_else = is_own or is_a_headers or (_is_vague(leaf) and leaf.is_a_label)
            return is_text and any(leaf.values) and is_in_step and not is_something_else

        # A template or a system prompt is the same in every record, and the question beside it is not.
        varied = self.best(names.PROMPT, lambda leaf: accept(leaf) and not leaf.is_constant and not _is_vague(leaf))
        qualified = (leaf.path for leaf in self.leaves.values() if _is_named_a_prompt(leaf) and accept(leaf))
        unnamed = (leaf.path for leaf in self.leaves.values() if self._is_an_unnamed_question(leaf) and accept(leaf))
        return varied or self.best(names.PROMPT, accept) or next(qualified, "") or next(unnamed, "")

    def _is_an_unnamed_question(self, leaf: Leaf) -> bool:
        """In a table with no header, it is a column of questions that another text follows."""
        if not (names.is_unnamed(leaf.name) and leaf.asks):
            return False
        return any(each.order > leaf.order and each.texts and not each.asks for each in self.leaves.values())

    def _are_parallel(self, one: str, other: str) -> bool:
        """Whether they go through one list, or through two that are nearly always as long as each other."""
        lists = [self.leaves.get(text.partition("[i]")[0]) for text in (one, other) if "[i]" in text]
        lengths = [[len(value) for value in leaf.values if type(value) is list] for leaf in lists if leaf]
        if len(lengths) != 2 or len(lengths[0]) != len(lengths[1]):
            return False
        return 10 * sum(one != other for one, other in zip(*lengths)) <= len(lengths[0])

    def id(self, content: str = "") -> str:
        is_llama = "stop_type" in self.leaves

        def accept(leaf: Leaf) -> bool:
            is_a_choices_index = leaf.name == "index" and not any(leaf.values) and (leaf.is_constant or is_llama)
            return leaf.holds(str, int, float) and _is_near(leaf) and not is_a_choices_index

        def tells_apart(leaf: Leaf) -> bool:
            """A name such as category_id proves nothing, unlike its values."""
            is_label = not leaf.words.isdisjoint(("answer", "label", "gold", "pred", "correct", "category", "class"))
            return not is_label and 5 * len(set(map(str, leaf.values))) >= 4 * len(leaf.values)

        others = [leaf for leaf in self.leaves.values() if _OTHER_ID.fullmatch(leaf.name) and accept(leaf)]
        results = content.rpartition(".")[0] if "[i]." in content else None
        return (
            self.best(names.ID, accept)
            or next((leaf.path for leaf in others if tells_apart(leaf)), "")
            or self.best(names.ID, lambda leaf: leaf.parent == results and leaf.holds(str, int))
            or next((leaf.path for leaf in others if self._stands_for_the_prompt(leaf, content)), "")
        )

    def _stands_for_the_prompt(self, own_id: Leaf, content: str) -> bool:
        """No prompt is saved, each id has a text of its own, and an index tells the answers to that text apart."""
        if not content or self.prompt(content):
            return False
        stem = own_id.name.rpartition("_")[0]
        texts = (leaf for leaf in self.leaves.values() if leaf.name in (stem, f"{stem}_text") and leaf.is_prose)
        ids = list(map(str, own_id.values))
        if not any(len(set(zip(ids, leaf.texts))) == len(set(ids)) == len(set(leaf.texts)) for leaf in texts):
            return False
        index = [path(text) for text in split_paths(self.index(own_id.path, content))]
        keys = {str([own, *(option.get(record) for option in index)]) for own, record in zip(ids, self.records)}
        return len(keys) == len(self.records)

    def index(self, id_path: str, content: str) -> str:
        """What tells two answers with one id apart: a field that is named so, or any label of the input."""
        named, conditions, answer = [], [], self.leaves.get(content.partition("[")[0])
        for leaf in self.leaves.values():
            is_label = leaf.holds(int, float) or all(len(str(value)) < 80 for value in leaf.values)
            if not (is_label and _is_near(leaf)) or leaf.path in (id_path, content):
                continue
            if _INDEX.fullmatch(leaf.name) or names.names_a_prompt(leaf.name):
                named.append(leaf.path)
            elif leaf.holds(str, int, float, bool) and not _OF_THE_ATTEMPT.search(leaf.name):
                is_few = 2 * len(set(map(str, leaf.values))) <= len(leaf.values)
                comes_first = answer is not None and leaf.order < answer.order
                if leaf.is_constant or (is_few and (comes_first or leaf.holds(str))):
                    conditions.append(leaf.path)
        return " ".join([*named, *self._models_compared(content), *conditions[:_MOST_CONDITIONS]])

    def _models_compared(self, content: str) -> list[str]:
        """A record that lists each model's answer may have its id again for another pair of models."""
        item = content.partition("[i]")[0] + "[i]"
        model = self.best(names.MODEL, lambda leaf: leaf.parent == item and leaf.holds(str))
        return [model.replace("[i]", end) for end in ("[0]", "[-1]")] if model else []

    def finish(self, content: str) -> str:
        return self.best(names.FINISH, lambda leaf: leaf.holds(str, dict) and in_step(leaf, content))

    def tokens(self, content: str) -> str:
        for leaf in self.leaves.values():
            is_a_count = not leaf.words.isdisjoint(("num", "number", "n", "total", "count", "used"))
            if is_a_count and not leaf.words.isdisjoint(names.CALLS) and any(each != 1 for each in leaf.values):
                return ""  # they are then the tokens of all those requests

        def accept(leaf: Leaf) -> bool:
            is_a_count = leaf.holds(int, float, str) and in_step(leaf, content)
            return is_a_count and not _counts_another_text(leaf, self.leaves.get(content))

        return self.best(names.TOKENS, accept)

    def prompt_tokens(self) -> str:
        """Not where the provider counts cached tokens apart."""
        if any("cache" in leaf.words and "input" in leaf.words and any(leaf.values) for leaf in self.leaves.values()):
            return ""
        return self.best(names.PROMPT_TOKENS, lambda leaf: leaf.holds(int) and "[i]" not in leaf.path)

    def tools(self, content: str) -> str:
        found, own = self.best(names.TOOLS, lambda leaf: in_step(leaf, content)), self.leaves.get(content)
        return found or (f"{content}[type=tool_use]" if own and own.is_in_parts else "")

    def model(self) -> str:
        return self.best(names.MODEL, lambda leaf: leaf.holds(str))

    def error(self, content: Leaf | None) -> str:
        def accept(leaf: Leaf) -> bool:
            # Deeper down, as in test_result.error, it is about the answer rather than the request.
            return "[i]" not in leaf.path and (_is_near(leaf) or not content or leaf.parent == content.parent)

        found, count = self.best(names.ERROR, accept), len(self.records)
        if found and content:
            errors = self.leaves[found]
            if any(type(value) is float and value == value for value in errors.values):  # a measurement
                return ""
            # With an answer in every record, it is a column of the input or the verdict of a test.
            is_everywhere = count >= 3 and all(errors.values) and len(errors.values) >= count
            is_graded = self._is_graded() or any(map(_is_a_grade, self.leaves.values()))
            is_of_requests = 2 * sum(map(is_of_the_network, errors.texts)) > len(errors.texts) and not is_everywhere
            if sum(map(bool, content.values)) >= count and (is_everywhere or is_graded) and not is_of_requests:
                return ""
        return found or "error"

    def status(self, content: Leaf | None) -> str:
        keys = ("object",) if self._is_graded() else ("status", "object")  # SGLang's failures are {"object": "error"}
        codes = [key for key in _HTTP_STATUS if content and _goes_with_failures(self.leaves.get(key), content)]
        return " ".join(key for key in (*keys, *codes) if key in self.leaves)

    def _is_graded(self) -> bool:
        """Where some records have "passed", "failed" is a grade."""
        status = self.leaves.get("status")
        return "passed" in self.leaves or bool(status and any(text.lower() in _GRADES for text in status.texts))


def _counts_another_text(tokens: Leaf, content: Leaf | None) -> bool:
    """Such as a judge's: it is often too small to have made the content."""
    pairs = ((tokens.first_in.get(number), text) for number, text in (content.first_in.items() if content else ()))
    sizes = [(count, text) for count, text in pairs if isinstance(count, (int, float)) and count and type(text) is str]
    too_long = [len(text) > _LONGEST_USUAL_TOKEN * count + 50 for count, text in sizes if text]
    # A run of spaces or dashes may fit in few tokens, but each word takes one, so a few such texts are proof enough.
    too_wordy = [text.count(" ") > count and len(text.split()) > count + 20 for count, text in sizes if text]
    return sum(too_long) >= max(3, len(too_long) / 3) or sum(too_wordy) >= max(3, len(too_wordy) / 20)


def _goes_with_failures(status: Leaf | None, content: Leaf) -> bool:
    """Some requests failed by it, and those have no answer. Otherwise it may be of a page that the model was given."""
    codes = status.first_in.items() if status else ()
    failed = [number for number, code in codes if type(code) is int and code >= 400]
    return bool(failed) and not any(content.first_in.get(number) for number in failed)


def _is_a_grade(leaf: Leaf) -> bool:
    verdicts = {text.lower() for text in leaf.texts}
    says_so = not verdicts.isdisjoint(_GRADES) and verdicts <= {*_GRADES, "fail", "failed", "error"}
    return leaf.path in names.GRADES or (_is_near(leaf) and says_so and leaf.words.isdisjoint(names.PRODUCED))


def _is_near(leaf: Leaf) -> bool:
    return (not leaf.parent or leaf.parent in names.ASIDE) and "[i]" not in leaf.path


def _is_named_a_prompt(leaf: Leaf) -> bool:
    """As "formatted_prompt" is. A "generated_query" is an answer."""
    is_anothers = not leaf.words.isdisjoint(names.PRODUCED | names.GRADERS | {"system"})
    asks = bool(leaf.own_words) and leaf.own_words[-1] in ("prompt", "query", "input")
    return asks and not (is_anothers or leaf.is_a_label)


def _is_vague(leaf: Leaf) -> bool:
    """It is the prompt only where nothing else is."""
    return leaf.name in ("text", "content", "task", "message")
