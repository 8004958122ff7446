"""Print docs/commands.md, the reference of every command and option, from the parsers."""

import argparse
from collections.abc import Iterator

from bidsapp.cli.main import COMMANDS, make_parser

INTRODUCTION = """\
# Commands

`scripts/write_commands.py` makes this page from the parsers. `gliometry COMMAND --help` prints the same.
Every option can be spelled with `-` or `_`.

| Exit code | Meaning |
|---|---|
| 0 | Done. |
| 1 | Some sessions or subjects failed, and the rest are done. The log, the tables and the pages give each cause. |
| 2 | Wrong arguments. |
| 65 | Bad input stopped the whole run. |
| 74 | A file could not be written. |
"""


def describe(parser: argparse.ArgumentParser, purpose: str | None) -> Iterator[str]:
    actions = [action for action in parser._actions if action.dest != "help"]
    for action in actions:
        if isinstance(action, argparse._SubParsersAction):
            for choice in action._choices_actions:
                yield from describe(action.choices[choice.dest], choice.help)
            return
    positional = " ".join(value_of(action) for action in actions if not action.option_strings)
    yield f"\n## {parser.prog}\n\n{purpose[0].upper()}{purpose[1:].rstrip('.')}."
    yield f"\n    {parser.prog} {positional}".rstrip()
    yield "\n| Argument | Meaning |\n|---|---|"
    for action in actions:
        name = " ".join(filter(None, [*action.option_strings[:1], value_of(action)]))
        required = "required" if action.required and action.option_strings else None
        meaning = "; ".join(filter(None, [required, action.help]))
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in (f"`{name}`", meaning)) + " |"


def value_of(action: argparse.Action) -> str:
    if action.nargs == 0:
        return ""
    name = action.metavar or ("|".join(action.choices) if action.choices else action.dest.upper())
    return {"+": f"{name} ...", "*": f"[{name} ...]", "?": f"[{name}]"}.get(action.nargs, name)


def page() -> str:
    parsers = map(make_parser, [None, *COMMANDS])
    return INTRODUCTION + "\n".join(line for parser in parsers for line in describe(parser, parser.description))


if __name__ == "__main__":
    print(page())
