"""The console speaks of keys where the commands speak of flags."""

import ast
import re

import pytest

from remote_agent.protocol import remedies
from tests.support.command import ROOT
from tui.actions.key_words import WORDS, keys_named_in, with_keys

REMEDIES = {name: text for name, text in vars(remedies).items() if name.isupper() and name != "GIVEN"}
OWN_FLAG = re.compile(
    r"(?<![\w-])(?:-H|--(?:samples|total|log|tokenizer|field|pid|job|signal|then|follow|rule|notify|via|python"
    r"|with-wrapper|expect-reasoning|api-key-env))(?![\w-])"
)
# What these say is only for a command, or comes before the console opens.
NEVER_IN_THE_CONSOLE = {
    "remote_agent/boot_command.py",
    "remote_agent/processes/matching.py",
    "remote_agent/processes/owners/slurm.py",
    "remote_agent/repair/todo.py",
    "remote_agent/samples/serving/tailing.py",
    "tui/guards/proposing.py",
}


def sentences_in(path):
    """Its strings of several words, apart from docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
    return [text for text in texts if isinstance(text, str) and " " in text]


def test_the_console_has_words_for_every_remedy():
    assert set(WORDS) == set(REMEDIES.values())


@pytest.mark.parametrize("name", REMEDIES)
def test_a_remedy_is_reworded_whole_and_only_once(name):
    remedy = REMEDIES[name]
    reworded = f"Before. {WORDS[remedy].text.format('it')} after."
    assert with_keys(f"Before. {remedy.format('it')} after.") == with_keys(reworded) == reworded


def test_no_sentence_names_a_flag_except_through_a_remedy():
    folders = ("remote_agent", "widgets", "tui/actions", "tui/diffing", "tui/guards", "tui/screens", "tui/view")
    exempt = {*NEVER_IN_THE_CONSOLE, "remote_agent/protocol/remedies.py", "tui/actions/key_words.py"}
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    found = [
        (path.name, text)
        for path in paths
        if str(path.relative_to(ROOT)) not in exempt
        for text in sentences_in(path)
        if OWN_FLAG.search(text)
    ]
    assert found == []


def test_what_a_job_printed_is_left_as_it_is():
    crash = "gen.py crashed: error: unrecognized arguments: --total 5 --tokenizer t"
    assert (with_keys(crash), keys_named_in(crash)) == (crash, set())
