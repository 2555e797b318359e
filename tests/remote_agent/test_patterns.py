import importlib
import pkgutil
import re

import pytest

import remote_agent
from remote_agent.patterns import _Postponed, compile_later


def test_a_pattern_is_compiled_at_its_first_use_and_with_its_flags():
    broken = compile_later("(")
    with pytest.raises(re.error):
        broken.search("text")
    assert compile_later("a+", re.I).findall("aA b a") == ["aA", "a"]


def test_every_postponed_pattern_of_the_agent_compiles():
    names = (module.name for module in pkgutil.walk_packages(remote_agent.__path__, "remote_agent."))
    values = [value for name in names for value in vars(importlib.import_module(name)).values()]
    postponed = [value for value in values if isinstance(value, _Postponed)]
    assert len(postponed) > 50
    assert all(each.pattern for each in postponed)
