import copy
import os
import random
import threading
from dataclasses import replace
from types import ModuleType

import pytest

from remote_agent.boot import Bundle, pack
from remote_agent.protocol import frames
from remote_agent.protocol.codec import decode, encode
from remote_agent.protocol.frames import Frame, Joiner, Packer, ProtocolError, Unpacker
from remote_agent.protocol.processes import TableDelta, WatchProcesses
from remote_agent.protocol.samples import FileStatus, Finding, Notice, RunStatus, Sample
from remote_agent.protocol.session import Ping, Settings
from remote_agent.rpc.calls import Call, read_frames
from remote_agent.rpc.outbox import Outbox
from tests.support.lab import is_running
from tests.support.waiting import eventually
from tui.hosts.address import Address
from tui.hosts.host import Host

INCOMPRESSIBLE = random.Random(0).randbytes(400_000).hex()


def wire(*messages):
    packer = Packer()
    return [packer.pack(frame) for message in messages for frame in frames.cut(1, encode(message))]


def receive(*pieces):
    unpacker, joiner = Unpacker(), Joiner()
    wholes = (joiner.add(frame) for piece in pieces for frame in unpacker.feed(piece))
    return [decode(whole) for whole in wholes if whole is not None]


@pytest.mark.parametrize("seed", range(5))
def test_messages_survive_any_way_of_cutting_the_stream(seed):
    messages = [
        Sample(("/a\udcff", 0, 0), id=2**70, content="\ud800 \x00 日本", findings=(Finding("garbled", "x"),)),
        Notice(INCOMPRESSIBLE),
        FileStatus("f", fields={"id": "@a.b"}, tally=((("error",), 2),)),
    ]
    data = b"".join(wire(*messages))
    cuts = sorted(random.Random(seed).sample(range(len(data)), 300))
    assert receive(*(data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))) == messages


def test_what_is_derived_from_a_message_is_no_part_of_it():
    files = tuple(FileStatus(name, samples=2, tally=(((), 2),)) for name in "ab")
    status, twin = (RunStatus(files, 0.0, 1, 4, None, (), (), ()) for _ in range(2))
    assert status.tally == (((), 4),) and status.tally is status.tally
    assert (status, encode(status), copy.copy(status)) == (twin, encode(twin), twin)
    assert replace(status, files=files[:1]).tally == (((), 2),)


def test_what_a_login_script_prints_between_frames_is_skipped():
    first, second = wire(Ping(1), Ping(2))
    assert receive(b"motd\n", first, b"[1]+ Done \xff\xa5", second) == [Ping(1), Ping(2)]


def test_no_damaged_byte_goes_unnoticed():
    first, *rest = wire(Ping(1), Notice(INCOMPRESSIBLE))
    for at in range(len(first)):
        with pytest.raises(ProtocolError):
            receive(first[:at] + bytes([first[at] ^ 0x10]) + first[at + 1 :], *rest)


def test_an_oversized_frame_is_refused_from_its_header():
    with pytest.raises(ProtocolError, match="over the limit"):
        receive(Packer().pack(Frame(1, frames.FIRST, bytes(frames.MAX_FRAME + 1)))[:30])


@pytest.mark.parametrize(
    "data", [b"[]", b"{", b'{"@os.system":["x"]}', b'{"@session.Refusal":[]}', b'{"@session.Ping":[]}']
)
def test_only_messages_can_be_decoded(data):
    with pytest.raises(ProtocolError):
        decode(data)


def test_a_control_reply_overtakes_bulk_data_that_waits_for_credit():
    reading, writing = os.pipe()
    outbox = Outbox(writing, credit=2 * frames.MAX_FRAME)
    threading.Thread(target=Call(1, outbox, bulk=True).send, args=[Notice(INCOMPRESSIBLE)], daemon=True).start()
    arriving = read_frames(reading)

    assert [next(arriving).call, next(arriving).call] == [1, 1]
    Call(2, outbox).send(Ping(0))
    assert next(arriving).call == 2
    outbox.grant(frames.MAX_FRAME)
    assert next(arriving).call == 1
    outbox.close()
    assert list(arriving) == []


async def test_the_table_is_sent_once_and_then_only_its_changes(lab):
    steady, doomed = lab.job(), lab.job()
    async with Host(Address(), Settings(scope=os.getpid())) as host:
        deltas = host.stream(WatchProcesses(0.05), TableDelta)
        assert {steady.pid, doomed.pid} <= {process.pid for process in (await anext(deltas)).added}
        doomed.kill()
        doomed.wait()
        async for delta in deltas:
            assert steady.pid not in [process.pid for process in delta.added]
            if doomed.pid in delta.removed:
                break


async def test_an_agent_that_hears_no_heartbeat_exits():
    async with Host(Address(), Settings(lease=0.3)) as host:
        await eventually(lambda: not is_running(host.hello.pid), "the agent to exit")
        assert await host.link.lost == "the connection closed"


def test_a_bundle_runs_its_own_source_even_if_the_installed_file_has_changed(tmp_path):
    installed = tmp_path / "m.py"
    bundle = Bundle(pack({"m": "x = 1\n"}, {"m": str(installed)}, level=1))
    for change in (lambda: installed.write_text("x = 1\n"), lambda: installed.write_text("x = 2\n"), installed.unlink):
        change()
        bundle.exec_module(module := ModuleType("m"))
        assert module.x == 1
