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
    help="Run estimation algorithms on an emulated sensor network. To begin, copy an example with `netemu init`.",
    epilog="The exit status is 0 if all went well. It is 1 if a run failed, was stopped, diverged or missed its "
    "expectation, and 2 if the input is wrong.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ScenarioPath = Annotated[str, Argument(help="The YAML file that describes the study.", show_default=False)]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="Write to this folder. By default, a new one is made in results/.")
]
Engine = Annotated[
    str,
    Option(metavar="ray|local", help="Run in Ray's processes, or in this process alone. The estimates are the same."),
]
Actors = Annotated[
    str,
    Option(
        metavar="auto|per-sensor|N",
        help="Share the sensors among this many Ray actors, each a process. With auto, a small network gets one for "
        "each sensor, and a large one gets one for each CPU.",
    ),
]
Address = Annotated[
    str | None,
    Option(
        metavar="HOST:PORT",
        help="Use the Ray cluster whose head is at this address, or with auto the one that runs on this machine. "
        "By default, netemu starts its own Ray.",
    ),
]
Set = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change one of the scenario's keys, as in --set faults.0.probability=0.2. This can be repeated.",
    ),
]
Resume = Annotated[bool, Option("--resume", help="Continue the work that is saved in the --out folder.")]
Report = Annotated[bool, Option(help="Draw the figures and report.html, or skip them to save time.")]
Json = Annotated[bool, Option("--json", help="Print only the summary, as JSON.")]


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


app.command("run", help="Run a scenario, and write its results and report.")(_run_or_compare)
app.command(
    "compare",
    help="Run a scenario beside centralized algorithms.\n\nThis shows what it costs to have no fusion centre. The "
    "estimates are also computed in a second way, to check that the emulation is right.",
)(_run_or_compare)


@app.command()
def check(scenario: ScenarioPath, changes: Set = None, as_json: Json = False) -> None:
    """Check a scenario without running it.

    This shows how your files were read, what the network is like, whether the theory's assumptions hold, and how much
    traffic and memory to expect.
    """
    with _reporting(as_json) as terminal:
        from netemu.report.findings import finding_tables
        from netemu.studies import checking

        found = checking.check(scenario, overrides=_pairs(changes))
        _conclude(terminal, found, finding_tables(found), as_json)


@app.command()
def sweep(
    scenario: ScenarioPath,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,B,C", help="Try each of these values for a key. Repeat this to try every combination."),
    ] = None,
    each: Annotated[
        str | None,
        Option(metavar="link|sensor", help="Fail each link or sensor in turn, and rank them by the harm that it does."),
    ] = None,
    out: Out = None,
    engine: Engine = "ray",
    address: Address = None,
    changes: Set = None,
    resume: Resume = False,
    report: Report = True,
    as_json: Json = False,
) -> None:
    """Run a scenario at many settings.

    Give either --vary or --each. Every setting gets the same random numbers, so the results can be compared.
    """
    with _ray_first(engine, address), _reporting(as_json) as terminal:
        from netemu.report.sweep_tables import sweep_tables
        from netemu.studies import sweeping
        from netemu.studies.options import Options

        options = Options(out, engine, "auto", address, _pairs(changes), resume, report, terminal)
        result = _stoppable(sweeping.carry_out, scenario, _pairs(vary, "--vary", "[{}]"), each, options)
        tables = sweep_tables(result.summary, most=10 if each else 100)
        _conclude(terminal, result.summary, tables, as_json, result.folder)


@app.command("report")
def redraw(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="The folders that hold the results.")],
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Write to this folder. By default, one result is drawn in its own folder, and several in a new one.",
        ),
    ] = None,
) -> None:
    """Draw a result's report again, or overlay several results."""
    with _reporting() as terminal:
        from netemu.studies import result

        terminal.line(f"Wrote {result.redraw(*folders, out=out)}")


@app.command()
def init(
    example: Annotated[str | None, Argument(help="The example's name. Leave it out to list the examples.")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Copy it into this folder.")] = Path(),
) -> None:
    """Copy an example scenario to start from."""
    with _reporting() as terminal:
        from netemu.report.rows import Rows
        from netemu.studies.examples import copy_example, examples

        if example is None:
            rows = [[name, about] for name, about in examples().items()]
            terminal.table(Rows("Copy one with: netemu init EXAMPLE", ["example", "what it shows"], rows, 2))
            return
        written = copy_example(example, out)
        terminal.line(f"Wrote {', '.join(map(str, written))}\nNext: netemu run {written[0]}")


@app.command()
def schema() -> None:
    """Print the JSON Schema of scenario files, for an editor."""
    from netemu.scenario.model import json_schema

    print(json.dumps(json_schema(), indent=1))


@contextmanager
def _reporting(quiet: bool = False) -> Iterator["Terminal"]:
    """Turns an error into one message and an exit status."""
    from netemu.report.terminal import Terminal

    terminal = Terminal(quiet)
    try:
        yield terminal
    except NetemuError as error:
        terminal.error(str(error))
        raise typer.Exit(2 if isinstance(error, BadInput) else 1) from None
    except MemoryError:
        terminal.error("this machine ran out of memory; use fewer runs or sensors")
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        terminal.error("the command was interrupted")
        raise typer.Exit(1) from None
    finally:
        terminal.finish()


@contextmanager
def _ray_first(engine: str, address: str | None) -> Iterator[None]:
    """Starts Ray early, so that it comes up on another core while this process imports and reads."""
    from netemu.engines.ray.start.launch import ray_ahead
    from netemu.engines.ray.start.settings import before_import, settings

    with ExitStack() as stack:
        if engine == "ray":
            stack.enter_context(settings(before_import()))
            stack.enter_context(ray_ahead(address))
        yield


def _stoppable(study: Any, *arguments: Any) -> Any:
    """Carries out a study, which Ctrl-C and SIGTERM ask to stop."""
    from netemu.studies.stopping import Stop

    with (stop := Stop()).on_signals():
        return study(*arguments, stop)


def _conclude(
    terminal: "Terminal", summary: dict[str, Any], tables: Any, as_json: bool, folder: Path | None = None
) -> None:
    """Prints the outcome, and exits with its status."""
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
        if not equals or not key:
            raise BadInput(f"{text!r} should have the form KEY=VALUE, such as steps=100", option)
        if key in pairs and option == "--vary":
            raise BadInput(f"{key!r} is varied twice; list all of its values in one --vary", option)
        with under(f"{option} {key}"):
            pairs[key] = Reader().read(form.format(value))
    return pairs


def main() -> None:
    gc.set_threshold(100_000)  # Importing makes many objects and little garbage.
    atexit.register(gc.freeze)  # Collecting at exit would only take time.
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="netemu")
