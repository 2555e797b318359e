"""Judging a server's reply by the same rules as a stored sample."""

from __future__ import annotations

from remote_agent.calls import Call
from remote_agent.protocol.rewriting import JudgeReply
from remote_agent.protocol.samples import Reading, Sample
from remote_agent.samples.findings import judge
from remote_agent.samples.generation import generations_of
from remote_agent.samples.layout import settle
from remote_agent.samples.thinking import splitter


def judge_reply(request: JudgeReply, call: Call) -> Sample:
    record = {
        "prompt": request.prompt,
        "reasoning": request.reasoning,
        "content": request.content,
        "finish": request.finish,
    }
    (sample,) = generations_of(settle([record], Reading(tuple((name, name) for name in record))), record)
    findings = tuple(judge(sample, splitter(request.tags)).findings)
    return Sample(
        ("probe", 0, 0), None, None, request.prompt, request.reasoning, request.content, request.finish, None, findings
    )
