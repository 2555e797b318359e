"""andon diff"""

import click

from remote_agent.protocol.findings import ERROR
from remote_agent.protocol.samples import RunSpec, Sample
from tui.cli.invocation import Invocation, command, field_option
from tui.cli.loading import load_all, name_omissions, omissions_as_json
from tui.cli.output import Exit, complain, say, say_json, table
from tui.diffing.runs import compare_runs
from tui.diffing.samples import compare
from tui.diffing.sides import Side
from widgets.diff_blocks import APART, HEADING

_EXAMPLES = 5


@click.command(short_help="Compare two runs, or one sample in each.")
@click.argument("files", nargs=2, metavar="FILE FILE", type=click.Path(readable=False))
@click.option("--id", "sample_id", metavar="ID", help="Print the difference in this sample.")
@field_option
@command()
async def diff(invocation: Invocation, files: tuple[str, str], sample_id: str | None, fields: tuple[str, ...]) -> None:
    """Pair the samples of two runs by id or prompt, and say what moved. Exits 1 if they differ.

    FILE is [HOST:]PATH, and the two may be on different hosts.

    \b
    Example:
      andon diff gpu-box:before.jsonl gpu-box:after.jsonl --id 42
    """
    places = [invocation.locate_one(file) for file in files]
    a, b = (Side(invocation.fleet.host(name), RunSpec((path,), invocation.reading(fields))) for name, path in places)
    if sample_id is not None:
        await _one_pair(invocation, a, b, sample_id)
        return
    if not await load_all(invocation, [a, b], Side.load):
        return
    result = await compare_runs(a, b)
    invocation.raise_exit(Exit.NO if result.changed or result.only_a or result.only_b else Exit.DONE)
    if invocation.as_json:
        figures = {name: {"a": left, "b": right} for name, (left, right) in result.figures.items()}
        say_json(result.counts | {"paired_by": result.paired_by, "figures": figures} | omissions_as_json([a, b]))
        return
    say(f"A: {files[0]}\nB: {files[1]}\n")
    table("|>A|>B", result.figure_rows)
    say(f"\n{result.summary}", bold=True)
    examples = await a.read(result.changed.in_a(range(min(_EXAMPLES, len(result.changed)))), brief=True)
    if ids := dict.fromkeys(str(sample.id) for sample in examples if sample.id is not None):
        say(f"Changed: {', '.join(ids)}{', …' * (len(result.changed) > _EXAMPLES)}. Show one with --id.")


async def _one_pair(invocation: Invocation, a: Side, b: Side, sample_id: str) -> None:
    ours = await invocation.attempt(a.host.name, lambda _: a.find(sample_id))
    theirs = await invocation.attempt(b.host.name, lambda _: b.find(sample_id, ours[0].prompt if ours else None))
    if ours is None or theirs is None:
        return
    name_omissions([a, b])
    pairs = _paired(ours, theirs)
    changed = sum(_differs(*pair) for pair in pairs)
    counts = {"same": len(pairs) - changed, "changed": changed}
    counts |= {"only_a": len(ours) - len(pairs), "only_b": len(theirs) - len(pairs)}
    invocation.raise_exit(Exit.DONE if pairs and counts["same"] == len(ours) == len(theirs) else Exit.NO)
    if not pairs:
        complain(f"the id {sample_id} is {'only in A' if ours else 'only in B' if theirs else 'in neither file'}.")
    if invocation.as_json:
        names = ("id", "prompt", "reasoning", "content", "finish", "tokens")
        shown = {
            side: [{name: getattr(each, name) for name in names} for each in found]
            for side, found in (("a", ours), ("b", theirs))
        }
        say_json(counts | shown | omissions_as_json([a, b]))
        return
    for pair in pairs:
        say(f"id {sample_id}: {(pair[0].prompt or '')[:200]}", bold=True)
        _print(*pair)


def _paired(ours: tuple[Sample, ...], theirs: tuple[Sample, ...]) -> list[tuple[Sample, Sample]]:
    """As whole runs are: equal generations first, and a failed try gives way to its retry."""
    left_a, left_b = (sorted(side, key=lambda each: ERROR in each.codes) for side in (ours, theirs))
    pairs = []
    for sample in tuple(left_a):
        if twin := next((each for each in left_b if not _differs(sample, each)), None):
            pairs.append((sample, twin))
            left_a.remove(sample)
            left_b.remove(twin)
    return [*pairs, *zip(left_a, left_b, strict=False)]


def _differs(a: Sample, b: Sample) -> bool:
    texts = [((each.reasoning or "").strip(), (each.content or "").strip(), each.tool_calls) for each in (a, b)]
    ends_otherwise = bool(a.finish and b.finish and a.finish != b.finish)
    return texts[0] != texts[1] or a.undecoded != b.undecoded or ends_otherwise


def _print(a: Sample, b: Sample) -> None:
    for block in compare(a, b):
        if block.kind == APART:
            say("\n".join(f"{sign} {text}" for sign, (text, _) in zip("-+", block.parts, strict=True) if text))
        else:
            text = "".join(text for text, _ in block.side()).removesuffix("\n")
            say(f"\n── {text}" if block.kind == HEADING else text, bold=block.kind == HEADING)
