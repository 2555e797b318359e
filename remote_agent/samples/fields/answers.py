"""Weighing the evidence for which text of an ad-hoc record is the model's answer."""

from __future__ import annotations

from remote_agent.samples.fields import names
from remote_agent.samples.fields.candidates import (
    FILLERS,
    NAMED,
    OPINIONS,
    SURE,
    has_its_own_costs,
    is_a_judges_reply,
    is_a_targets_reply,
    is_under_an_answer,
    length_weight,
    may_be_an_answer,
    may_be_incidental,
    name_weight,
)
from remote_agent.samples.fields.excerpts import is_the_source_of
from remote_agent.samples.fields.guess import Guesser
from remote_agent.samples.fields.leaves import Leaf
from remote_agent.samples.fields.parsed import bare_verdict, grounds_of_a_verdict, parsed_object, prediction_about
from remote_agent.samples.fields.paths import join
from remote_agent.samples.fields.peers import peers_of

_PLACES = frozenset(("path", "file", "filename", "url", "link"))
_NO_REWRITINGS = (
    names.DERIVED | names.COPIES | names.ATTRIBUTES | names.CONDITIONS | {*names.REASONING, "retrieved", "formatted"}
)


class Answers:
    def __init__(self, guesser: Guesser) -> None:
        self._guesser = guesser
        self._prompt = guesser.leaves.get(guesser.prompt(""))
        texts = [leaf for leaf in guesser.leaves.values() if may_be_an_answer(leaf) or self._is_what_was_graded(leaf)]
        if not any(leaf is not self._prompt and name_weight(leaf) for leaf in texts):
            texts += filter(is_a_targets_reply, guesser.leaves.values())
        if not any(leaf is not self._prompt and (leaf.is_prose or name_weight(leaf)) for leaf in texts):
            texts += filter(is_a_judges_reply, guesser.leaves.values())
        self._weights = {leaf: weight for leaf, weight in zip(texts, map(self._weigh, texts)) if weight > 0}
        if verdict := self._verdict():
            self._weights = {verdict: NAMED - 1}

    def best(self, outside: str | None = None) -> Leaf | None:
        """The likeliest answer, leaving out everything under the path ``outside``."""
        leaves = [leaf for leaf in self._weights if outside is None or not f"{leaf.path}.".startswith(f"{outside}.")]
        best = max(leaves, key=self._weights.__getitem__, default=None)
        if best is None or self.is_last_resort(best):
            parsed = parsed_object(self._guesser, self._prompt, best) if outside is None else None
            return (self._worked_answer(parsed) or parsed) if parsed else best
        if outside is None and best is self._prompt and (prediction := prediction_about(best, self._guesser)):
            return prediction
        if outside is None and (other := self._worked_answer(best) or self._rewriting_of(best)):
            return other
        others = (leaf for leaf in leaves if leaf not in (best, self._prompt))
        sources = (leaf for leaf in others if is_the_source_of(leaf, best, self._guesser))
        return max(sources, key=self._weights.__getitem__, default=best)

    def is_doubtful(self, content: Leaf) -> bool:
        """Whether it may well be part of the input."""
        is_paired = self._guesser.finish(content.path) or self._guesser.tokens(content.path)
        return self._weights.get(content, 0) < SURE and not (is_paired or content.tagged_share)

    def is_last_resort(self, content: Leaf) -> bool:
        return self._weights.get(content, NAMED) < NAMED and name_weight(content) < NAMED

    def peers(self, content: Leaf) -> list[Leaf]:
        return peers_of(content, list(self._weights), self._guesser)

    def _weigh(self, leaf: Leaf) -> float:
        weight, is_copy = name_weight(leaf), not leaf.words.isdisjoint(names.COPIES)
        if weight < SURE and leaf.own_words[-1:] and leaf.own_words[-1] in names.ANSWERING:
            weight = 75.0 if self._guesser.namesake(leaf, names.REASONING) else weight
        if names.singular(leaf.name) in names.DOUBTFUL and leaf.is_prose and self._has_gold_twin(leaf):
            weight = max(weight, 78.0)
        if self._is_the_questions_own(leaf):
            return 0
        if weight < SURE and (is_under_an_answer(leaf) or self._is_listed_by_model(leaf)) and (weight or leaf.is_prose):
            weight = max(weight + 35, 72 + length_weight(leaf))
        elif is_under_an_answer(leaf) and weight:
            weight += 35
        if leaf.tagged_share and names.rank_in(names.REASONING, leaf.name) is None:
            weight = max(weight, 50.0) + (0 if is_copy else 12 + 20 * leaf.tagged_share)
        if weight < SURE and has_its_own_costs(leaf, self._guesser):
            weight = 72.0
        if not weight:
            return self._weigh_unnamed(leaf)
        reasoning = self._guesser.leaves.get(self._guesser.reasoning(leaf.path))
        is_copy = is_copy or bool(reasoning and self._is_unsplit(leaf, reasoning))
        if reasoning and abs(reasoning.order - leaf.order) <= 2 and not is_copy:
            weight += 15
        if is_copy:  # the script's own parts of it are what it goes on to use
            weight -= 55 if self._has_parsed_twin(leaf) else 5
        weight += length_weight(leaf) / 20 - len(leaf.own_words) / 20  # between equals
        if weight < SURE + 5 and leaf.is_constant and self._prompt and not self._prompt.is_constant:
            weight -= 30
        if self._is_quoted_in_the_prompt(leaf):
            weight -= 45
        if not leaf.words.isdisjoint(names.ASIDE):
            weight -= 40
        if not any(type(value) is str for value in leaf.values):
            weight -= 30
        if (weight < SURE + 5 and self._is_a_rarity(leaf)) or self._is_an_aside_of_few(leaf):
            weight -= 50
        if self._is_what_was_worked_on(leaf):
            weight -= 30
        if self._is_incidental(leaf):
            weight = min(weight, NAMED - 5)
        if not names.ARGUMENTS.isdisjoint(names.words_of(leaf.parent)):  # it is part of a tool call
            weight = min(weight, 15.0)
        if self._was_never_asked(leaf):
            weight -= 70
        return max(1.0, weight - 3 * leaf.depth)

    def _weigh_unnamed(self, leaf: Leaf) -> float:
        """With no name to go by: a long text that varies, and that was added after the prompt."""
        if leaf.texts and all(each.name == names.BARE for each in self._guesser.leaves.values()):
            return 10  # there is nothing else
        is_known = names.rank_in(names.REASONING, leaf.name) is not None or leaf.name in (*names.ERROR, "observation")
        if is_known or leaf is self._prompt or not leaf.is_prose or not leaf.words.isdisjoint(names.ASKING):
            return 0
        is_material = not (names.MATERIAL.isdisjoint(leaf.own_words) and _PLACES.isdisjoint(leaf.own_words[-1:]))
        if self._prompt and leaf.name == "article" and leaf.order > self._prompt.order:
            is_material = False  # it was written to the prompt
        if is_material or self._is_quoted_in_the_prompt(leaf) or not leaf.words.isdisjoint(names.ASIDE):
            return 0
        weight = 10 + length_weight(leaf) - leaf.depth
        if leaf.words & names.ARGUMENTS or 2 * len(leaf.first_in) < len(self._guesser.records):
            weight -= 6  # it is part of a tool call, or few records have it
        if any(each.words < leaf.words and each.is_prose for each in self._guesser.leaves.values()):
            weight += 4  # as "revised_essay" was made from "essay"
        if not (OPINIONS | names.WORKINGS | {"reason"}).isdisjoint(leaf.own_words[-1:]):
            weight += 3
        if self._prompt:
            if leaf.is_constant and not self._prompt.is_constant:
                return 0
            weight += 8 if leaf.order > self._prompt.order else 0
        elif any(each.order < leaf.order and each.is_prose for each in self._guesser.leaves.values()):
            weight += 2  # that one may be what was asked
        return weight

    def _is_quoted_in_the_prompt(self, leaf: Leaf) -> bool:
        """Any field that asks counts, since "input" may stand beside the prompt that was made from it."""
        if leaf.usual_length < 20:
            return False
        others = [each for each in self._guesser.leaves.values() if each is not leaf]
        asking = (each for each in others if each.name in names.PROMPT and not each.words.isdisjoint(names.ASKING))
        is_asked = any(each.usual_length > leaf.usual_length and leaf.is_inside(each) for each in asking)
        return is_asked or any(leaf.is_said_to_the_model_in(each) for each in others if each.conversations)

    def _is_what_was_graded(self, leaf: Leaf) -> bool:
        """Beside a score, "original_response" is a model's answer. Beside another answer, it is that one's source."""
        if leaf.own_words[:1] != ("original",) or leaf.own_words[-1] not in names.PRODUCED or not leaf.holds(str):
            return False
        beside = [each for each in self._guesser.leaves.values() if each.parent == leaf.parent and each is not leaf]
        has_a_rival = any(may_be_an_answer(each) and name_weight(each) for each in beside)
        return not has_a_rival and any(not names.GRADES.isdisjoint(each.own_words) for each in beside)

    def _is_a_rarity(self, leaf: Leaf) -> bool:
        """Few records have it, such as a summary, while nearly all have some text that may be an answer."""
        count = len(self._guesser.records)
        usual = (each for each in self._guesser.leaves.values() if 10 * len(each.texts) >= 8 * count)
        is_vague = leaf.name in FILLERS
        return 5 * len(leaf.first_in) <= count and any(
            may_be_an_answer(each) and (is_vague or not name_weight(each)) and self._weigh_unnamed(each)
            for each in usual
        )

    def _is_an_aside_of_few(self, leaf: Leaf) -> bool:
        """It lies deep in a few records, as a tool's failure does, and most have a named answer nearer the top."""
        count = len(self._guesser.records)
        usual = (each for each in self._guesser.leaves.values() if 2 * len(each.texts) > count)
        return 3 * len(leaf.first_in) <= count and any(
            each.depth < leaf.depth and may_be_an_answer(each) and name_weight(each) >= NAMED for each in usual
        )

    def _is_what_was_worked_on(self, leaf: Leaf) -> bool:
        """A "text" is the input where its summary or translation follows, or a question and then its answer."""
        prompt, guesser = self._prompt, self._guesser
        if prompt is None or leaf.order > prompt.order or leaf.name not in FILLERS or leaf.tagged_share:
            return False
        made = ("summary", "translation") if leaf is prompt else ("answer",)
        later = (each for each in guesser.leaves.values() if each.parent == leaf.parent and each.order > prompt.order)
        is_an_answer = guesser.finish(leaf.path) or guesser.reasoning(leaf.path)
        return not is_an_answer and any(each.name in made and each.is_prose for each in later)

    def _is_incidental(self, leaf: Leaf) -> bool:
        """It is a passage, a tool's output or a verdict, and the record has an answer in sentences that is not."""
        if leaf.tagged_share or not may_be_incidental(leaf):
            return False
        others = (each for each in self._guesser.leaves.values() if each.depth <= leaf.depth and each.texts)
        return any(
            each.name not in FILLERS and may_be_an_answer(each) and name_weight(each) > NAMED and each.is_prose
            for each in others
            if each is not self._prompt and not may_be_incidental(each)
        )

    def _is_the_questions_own(self, leaf: Leaf) -> bool:
        """Of "case.answer" and "result.answer", the one that is kept with the question came with it."""
        if not (self._prompt and leaf.parent and leaf.parent == self._prompt.parent and leaf.name in names.DOUBTFUL):
            return False
        leaves = self._guesser.leaves
        twins = (each for each in leaves.values() if each.name == leaf.name and each.order > leaf.order)
        key = self._prompt.path[len(leaf.parent) :]
        return any(each.parent and may_be_an_answer(each) and each.parent + key not in leaves for each in twins)

    def _is_listed_by_model(self, leaf: Leaf) -> bool:
        """Each item of its list says which model wrote it."""
        is_an_item = leaf.parent.endswith("[i]") and leaf.name in names.CONTENT
        return is_an_item and any(join(leaf.parent, name) in self._guesser.leaves for name in names.MODEL)

    def _was_never_asked(self, leaf: Leaf) -> bool:
        """It is the slot for a request that this job does not make: the prompt beside it is as empty as it is."""
        beside = (each for each in self._guesser.leaves.values() if each.parent == leaf.parent and each is not leaf)
        prompts = [each for each in beside if each.name in names.PROMPT and each.name not in names.CONTENT]
        return bool(leaf.parent and prompts) and not any(value for each in (leaf, *prompts) for value in each.values)

    def _has_gold_twin(self, leaf: Leaf) -> bool:
        """Beside "canonical_solution", a plain "solution" is not the gold one."""
        twins = (each for each in self._guesser.leaves.values() if each.parent == leaf.parent and each.is_prose)
        return any(each.words > leaf.words and each.words - leaf.words <= names.GOLD for each in twins)

    def _has_parsed_twin(self, copy: Leaf) -> bool:
        for leaf in self._guesser.leaves.values():
            if leaf is not copy and may_be_an_answer(leaf) and leaf.words.isdisjoint(names.COPIES):
                weight = name_weight(leaf)
                is_usual = 2 * len(leaf.texts) >= len(copy.texts)  # and not there only where parsing worked
                if (weight >= 75 and is_usual) or (weight and self._guesser.reasoning(leaf.path)):
                    return True
        return False

    def _is_unsplit(self, leaf: Leaf, reasoning: Leaf) -> bool:
        """It holds both the reasoning and the answer that stand beside it."""
        others = (each for each in self._guesser.leaves.values() if each is not leaf and each.parent == leaf.parent)
        answers = (each for each in others if may_be_an_answer(each) and name_weight(each) >= SURE)
        return (
            reasoning.usual_length > 0 and reasoning.is_inside(leaf) and any(each.is_inside(leaf) for each in answers)
        )

    def _worked_answer(self, best: Leaf) -> Leaf | None:
        """A chain of thought that was prompted for is the reply itself, and the prediction was taken from it."""
        chain = self._guesser.leaves.get(self._guesser.reasoning(best.path))
        chain = chain or self._guesser.leaves.get(join(best.parent, "trace"))
        is_taken = best.usual_length <= 12 and not best.words.isdisjoint(names.PREDICTED | {"generated"})
        if chain is None or not is_taken or chain.name not in names.PROMPTED_REASONING or not chain.texts:
            return None
        self._weights[chain] = self._weights.get(best, SURE)
        return chain

    def _rewriting_of(self, best: Leaf) -> Leaf | None:
        """A job that translates or rephrases a corpus keeps each "text" or "output", and adds its own after it."""
        is_a_corpus = best.name in FILLERS and self._prompt in (None, best)

        source = best.words if name_weight(best) > SURE else best.words - names.COPIES  # "story_raw" is a story

        def is_made_from_it(leaf: Leaf) -> bool:
            added = leaf.words - best.words
            if leaf.parent != best.parent or leaf.order < best.order or not added.isdisjoint(_NO_REWRITINGS):
                return False
            is_treated = any(word.endswith(("ed", "itten")) and len(word) > 5 for word in added)
            is_named_after_it = frozenset() < source < leaf.words
            if is_a_corpus:
                is_named_so = is_treated or is_named_after_it or leaf.own_words[-1:] == ("text",)
            else:
                is_named_so = is_treated and is_named_after_it
            is_as_long = best.usual_length <= 4 * leaf.usual_length and not leaf.is_constant
            return is_named_so and is_as_long and leaf.is_prose and not (leaf.is_inside(best) or best.is_inside(leaf))

        if best.tagged_share or self._guesser.reasoning(best.path) or not best.is_prose:
            return None
        found = next(filter(is_made_from_it, filter(may_be_an_answer, self._guesser.leaves.values())), None)
        if found:
            self._weights[found] = self._weights.pop(best)
        return found

    def _verdict(self) -> Leaf | None:
        """Where every text may be the input, the model may have judged them."""
        texts = [*self._weights, *filter(None, [self._prompt])]
        if any(self._is_surely_an_answer(leaf) for leaf in self._weights):
            return None
        inputs = [leaf for leaf in texts if not leaf.words & names.GROUNDS]
        return grounds_of_a_verdict(self._guesser, inputs) or bare_verdict(self._guesser, texts)

    def _is_surely_an_answer(self, leaf: Leaf) -> bool:
        return bool(leaf.tagged_share) or (leaf is not self._prompt and not self.is_last_resort(leaf))
