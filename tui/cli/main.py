"""The ``andon`` command: finding the subcommand, and turning every failure into a line and an exit code."""

import gc
import importlib
import os
import sys
from typing import Any, NoReturn

import click

from remote_agent.protocol.session import Refusal
from remote_agent.rpc.errors import HostError
from tui.cli.output import Exit, complain

# Each command's module. Modules are imported only when used, to keep start-up short.
COMMANDS = {
    "demo": "demo",
    "status": "status",
    "report": "report",
    "ps": "ps",
    "stack": "stack",
    "pause": "signals",
    "resume": "signals",
    "stop": "signals",
    "restart": "restart",
    "gpus": "gpus",
    "tail": "tail",
    "check": "check",
    "diff": "diff",
    "repair": "repair",
    "todo": "todo",
    "server": "server",
    "probe": "probe",
    "guard": "guard",
    "watch": "watch",
    "history": "history",
    "doctor": "doctor",
}
CONSOLE = "console"


def _load(module: str, name: str) -> click.Command:
    command: click.Command = getattr(importlib.import_module(f"tui.cli.{module}"), name)
    return command


class Commands(click.Group):
    """Anything that does not start with a command's name opens the console."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(COMMANDS[cmd_name], cmd_name) if cmd_name in COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] in (["-h"], ["--help"], ["--version"]) or (args and args[0] in COMMANDS):
            return super().parse_args(ctx, args)
        if ctx.resilient_parsing and not args:
            return super().parse_args(ctx, args)
        at = _first_operand(args)
        if at is not None and args[at] in COMMANDS:  # andon -H box ps
            return super().parse_args(ctx, [args[at], *args[:at], *args[at + 1 :]])
        return super().parse_args(ctx, [CONSOLE, *args])

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        return ("", _load(CONSOLE, CONSOLE), args[1:]) if args[0] == CONSOLE else super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        records = (
            parameter.get_help_record(ctx) for parameter in (*_load(CONSOLE, CONSOLE).params, *self.get_params(ctx))
        )
        with formatter.section("Options of the console"):
            formatter.write_dl([record for record in records if record])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[Any]:
        from tui.cli.completion import complete_host

        return [*super().shell_complete(ctx, incomplete), *complete_host(ctx, None, incomplete)]


def _first_operand(args: list[str]) -> int | None:
    options = [each for each in _load(CONSOLE, CONSOLE).params if isinstance(each, click.Option)]
    with_value = {name for option in options if not option.is_flag for name in option.opts}
    words = iter(enumerate(args))
    for at, word in words:
        if word in with_value:
            next(words, None)
        elif not word.startswith("-"):
            return at
    return None


@click.group(
    cls=Commands,
    subcommand_metavar="[HOST]... | COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="andon", message="andon %(version)s")
def andon() -> None:
    """See that an LLM batch job has gone bad, find out why, stop it, and know that it stopped.

    With hosts, or with nothing, andon opens the console. Nothing is installed on a host.

    \b
    Examples:
      andon demo
      andon root@gpu-box
      andon stop run_inference -H gpu-box
    """


def main() -> NoReturn:
    # Start-up makes objects that live for ever, and collecting among them takes a fifth of its time.
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        code = _run()
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        code = Exit.DONE
    gc.freeze()  # or the interpreter goes through them all, several times, as it ends
    sys.exit(int(code))


def _run() -> int:
    try:
        return andon.main(prog_name="andon", standalone_mode=False) or Exit.DONE
    except click.UsageError as error:
        name = error.ctx.command_path.strip() if error.ctx else "andon"
        complain(f"{error.format_message()}\nSee {name} --help.")
    except Refusal as refusal:
        complain(str(refusal))
    except HostError as error:
        complain(str(error))
        return Exit.UNKNOWN
    except click.Abort:
        return Exit.INTERRUPTED
    except Exception as error:
        if os.environ.get("ANDON_DEBUG") or isinstance(error, BrokenPipeError):
            raise
        _report_bug(error)
        return Exit.UNKNOWN
    return Exit.REFUSED


def _report_bug(error: Exception) -> None:
    import asyncio

    from remote_agent.errors import describe_error
    from remote_agent.storage import writing
    from tui.storage import debug_log

    summary, traceback = describe_error(error)
    debug_log.note("this machine", summary, traceback)
    asyncio.run(writing.flush())
    complain(f"failed unexpectedly: {summary}\nPlease report it, with the traceback from {debug_log.path()}.")
