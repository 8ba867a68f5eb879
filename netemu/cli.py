"""The `netemu` command. Each command imports what it needs when it runs, which keeps --help quick."""

import atexit
import gc
import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from netemu.core.errors import BadInput, NetemuError, under

if TYPE_CHECKING:
    from netemu.report.terminal import Terminal

app = typer.Typer(
    help="Run estimation algorithms on a sensor network of Ray actors.",
    epilog="Exit status: 0 done; 1 failed, stopped, diverged or missed an expectation; 2 bad input.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ScenarioPath = Annotated[str, Argument(help="A scenario file.", show_default=False)]
Out = Annotated[Path | None, Option(metavar="DIR", help="The output folder; by default a new one in results/.")]
Engine = Annotated[str, Option(metavar="ray|local", help="Ray actors, or this process.")]
Actors = Annotated[
    str, Option(metavar="auto|per-sensor|N", help="auto is one for each sensor where that is quick, else each CPU.")
]
Address = Annotated[str | None, Option(metavar="HOST:PORT", help="A Ray cluster to attach to, or auto.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a key, such as faults.0.probability.")
]
Resume = Annotated[bool, Option("--resume", help="Go on from what --out holds.")]
Report = Annotated[bool, Option(help="Draw the figures and report.html.")]
Json = Annotated[bool, Option("--json", help="Print the summary alone, as JSON.")]


def _run_or_compare(
    context: typer.Context,
    scenario: ScenarioPath,
    out: Out = None,
    engine: Engine = "ray",
    actors: Actors = "auto",
    address: Address = None,
    changes: Set = None,
    resume: Resume = False,
    report: Report = True,
    as_json: Json = False,
) -> None:
    with _ray_first(engine, address), _reporting(as_json) as terminal:
        from netemu.report.tables import heading, result_tables
        from netemu.studies import running
        from netemu.studies.options import Options

        options = Options(out, engine, actors, address, _pairs(changes), resume, report, terminal)
        result = _stoppable(running.carry_out, scenario, options, context.info_name == "compare")
        terminal.finish()
        if not as_json:
            terminal.line(f"{result.summary['name']}: {heading(result.summary)}", "bold")
        _conclude(terminal, result.summary, result_tables(result.summary), as_json, result.folder)


app.command("run", help="Run a scenario.")(_run_or_compare)
app.command("compare", help="Run it beside the centralized references, and check the emulation.")(_run_or_compare)


@app.command()
def check(scenario: ScenarioPath, changes: Set = None, as_json: Json = False) -> None:
    """Show what would run, and whether the theory covers it."""
    with _reporting(as_json) as terminal:
        from netemu.report.findings import finding_tables
        from netemu.studies import checking

        found = checking.check(scenario, overrides=_pairs(changes))
        _conclude(terminal, found, finding_tables(found), as_json)


@app.command()
def sweep(
    scenario: ScenarioPath,
    vary: Annotated[
        list[str] | None, Option(metavar="KEY=A,B,C", help="The values of a key; repeat for a grid.")
    ] = None,
    each: Annotated[str | None, Option(metavar="link|sensor", help="Fail each one in turn, and rank them.")] = None,
    out: Out = None,
    engine: Engine = "ray",
    address: Address = None,
    changes: Set = None,
    resume: Resume = False,
    report: Report = True,
    as_json: Json = False,
) -> None:
    """Run a scenario at many settings, with the same draws."""
    with _ray_first(engine, address), _reporting(as_json) as terminal:
        from netemu.report.tables import sweep_tables
        from netemu.studies import sweeping
        from netemu.studies.options import Options

        options = Options(out, engine, "auto", address, _pairs(changes), resume, report, terminal)
        result = _stoppable(sweeping.carry_out, scenario, _pairs(vary, "--vary", "[{}]"), each, options)
        _conclude(terminal, result.summary, sweep_tables(result.summary, 10 if each else 100), as_json, result.folder)


@app.command("report")
def redraw(folders: Annotated[list[Path], Argument(metavar="DIR...", help="Results.")], out: Out = None) -> None:
    """Draw a result's report again, or overlay several."""
    with _reporting() as terminal:
        from netemu.studies import result

        terminal.line(f"Wrote {result.redraw(*folders, out=out)}")


@app.command()
def init(
    example: Annotated[str | None, Argument(help="Leave it out to list them.")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where to put it.")] = Path(),
) -> None:
    """Copy a bundled scenario to start from."""
    with _reporting() as terminal:
        from netemu.report.tables import Rows
        from netemu.studies.examples import copy_example, examples

        if example is None:
            terminal.table(
                Rows("Copy one with: netemu init EXAMPLE", ["example", ""], list(map(list, examples().items())), 2)
            )
            return
        written = copy_example(example, out)
        terminal.line(f"Wrote {', '.join(map(str, written))}\nNext: netemu run {written[0]}")


@app.command()
def schema() -> None:
    """Print the JSON Schema of scenario files."""
    from netemu.scenario.model import json_schema

    print(json.dumps(json_schema(), indent=1))


@contextmanager
def _reporting(quiet: bool = False) -> Iterator["Terminal"]:
    """Turns an error into one message and an exit status."""
    from netemu.report.terminal import Terminal

    terminal = Terminal(quiet)
    try:
        yield terminal
    except (NetemuError, MemoryError, KeyboardInterrupt) as error:
        stopped = "out of memory; use fewer runs or sensors" if isinstance(error, MemoryError) else "interrupted"
        terminal.error(str(error) if isinstance(error, NetemuError) else stopped)
        raise typer.Exit(2 if isinstance(error, BadInput) else 1) from None
    finally:
        terminal.finish()


@contextmanager
def _ray_first(engine: str, address: str | None) -> Iterator[None]:
    """Ray starts on another core while this process imports and reads."""
    from netemu.engines.ray.start.launch import ray_ahead
    from netemu.engines.ray.start.settings import before_import, settings

    with ExitStack() as stack:
        if engine == "ray":
            stack.enter_context(settings(before_import()))
            stack.enter_context(ray_ahead(address))
        yield


def _stoppable(study: Any, *arguments: Any) -> Any:
    from netemu.studies.stopping import Stop

    with (stop := Stop()).on_signals():
        return study(*arguments, stop)


def _conclude(
    terminal: "Terminal", summary: dict[str, Any], tables: Any, as_json: bool, folder: Path | None = None
) -> None:
    if as_json:
        print(json.dumps({**summary, "folder": str(folder)} if folder else summary, indent=2))
    else:
        terminal.outcome(summary, tables)
        if folder:
            terminal.line(f"Wrote {page if (page := folder / 'report.html').exists() else folder}")
    for problem in summary["problems"]:
        terminal.error(problem)
    raise typer.Exit(0 if summary["ok"] else 1)


def _pairs(texts: list[str] | None, option: str = "--set", form: str = "{}") -> dict[str, Any]:
    """Returns KEY=VALUE texts as a dict, with each value read as YAML."""
    from netemu.scenario.yaml_text import Reader

    pairs = {}
    for text in texts or []:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals or not key or (key in pairs and option == "--vary"):
            raise BadInput(f"{text!r} should be KEY=VALUE, with a key of its own", option)
        with under(f"{option} {key}"):
            pairs[key] = Reader().read(form.format(value))
    return pairs


def main() -> None:
    gc.set_threshold(100_000)  # importing makes many objects and little garbage
    atexit.register(gc.freeze)  # and at exit there is no point in collecting
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="netemu")
