"""A request that goes out with the agent."""

import pytest

from remote_agent.protocol.processes import Jobs, ListJobs, TableDelta, WatchProcesses
from remote_agent.protocol.session import Cancel, Credit, Ping
from tui.hosts.address import Address
from tui.hosts.host import Host
from tui.hosts.link import Link


@pytest.fixture
def sent(monkeypatch):
    messages, send = [], Link.send

    def note(link, number, message):
        if not isinstance(message, Ping | Credit):
            messages.append((number, message))
        send(link, number, message)

    monkeypatch.setattr(Link, "send", note)
    return messages


async def test_it_is_answered_once_without_being_sent_again_and_a_new_link_knows_nothing_of_it(sshd, sent):
    host = Host(sshd.address())
    host.ask_ahead(ListJobs())
    async with host:
        await host.call(ListJobs(), Jobs)
        assert sent == []
        await host.call(ListJobs(), Jobs)
        host.ask_ahead(ListJobs())
        await host.connect()
        await host.call(ListJobs(), Jobs)
    assert sent == [(2, ListJobs()), (1, ListJobs())]


async def test_one_that_is_not_the_first_to_be_made_is_cancelled(sent):
    host = Host(Address())
    host.ask_ahead(WatchProcesses())
    async with host:
        assert (await host.call(WatchProcesses(5), TableDelta)).added
        assert sent[:2] == [(1, Cancel()), (2, WatchProcesses(5))]
        assert host.link.exchanges == {}


async def test_a_long_one_waits_for_the_link_that_compresses_it(sent):
    host, request = Host(Address()), WatchProcesses(also=tuple((2**30 + n, 0) for n in range(1000)))
    host.ask_ahead(request)
    async with host:
        await host.call(request, TableDelta)
    assert sent[0] == (1, request)


async def test_nothing_is_asked_ahead_through_srun(sent, tmp_path):
    (tmp_path / "srun").write_text('#!/bin/sh\nshift 2; exec "$@"\n')
    (tmp_path / "srun").chmod(0o755)
    host = Host(Address(via=f"{tmp_path}/srun --overlap --unbuffered"))
    host.ask_ahead(ListJobs())
    async with host:
        await host.call(ListJobs(), Jobs)
    assert sent == [(1, ListJobs())]


def test_a_bad_host_name_does_not_keep_check_from_the_other_files(andon, tmp_path):
    (tmp_path / "good.jsonl").write_text('{"prompt": "Why?", "response": "Because."}\n')
    result = andon("check", "user@:bad.jsonl", tmp_path / "good.jsonl", "--json")
    assert (result.code, len(result.json["files"]), list(result.json["errors"])) == (2, 1, ["user@"])
