"""One function for each command. Each imports what it needs, so that a small job starts fast."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields
from itertools import count
from pathlib import Path
from typing import Any

import kbf_jax
from kbf_jax.cli import terminal
from kbf_jax.errors import InputError, MappingError
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.results.output import DIAGNOSTICS, check_output, mapping_name, output_folder, whole_file
from kbf_jax.io.results.store import RECORD, read_json, write_table
from kbf_jax.report.wording import DEFAULT_SCALE, VerbalScale


def execute(a: Namespace) -> int:
    """Run the command. If it stops at questions, or if an inspection fails, it leaves the proposed mapping."""
    try:
        return globals()[a.command.replace("-", "_")](a) or 0
    except MappingError as stop:
        if not (stop.toml and "mapping" in a and (stop.questions or a.command == "inspect")):
            raise
        path = a.out / mapping_name(a.out, stop.toml, a.overwrite, a.mapping)
        with whole_file(path) as partial:
            partial.write_bytes(stop.toml.encode())
        raise InputError(
            f"{stop}\nThe proposed mapping is in {path}. Correct it, and add: --mapping {path}"
        ) from None


def inspect(a: Namespace) -> None:
    check_output(a.out, a.overwrite)
    with terminal.showing_progress():
        result = kbf_jax.inspect(a.path, scores=a.scores, comparisons=a.comparisons, read=_reading(a))
        kbf_jax.save(result, a.out, overwrite=a.overwrite, command=a.command_line)
    for name, text in result.summary.items():
        terminal.say(f"{name}: {text}")
    terminal.say(f"Table: {a.out / 'results.csv'}")
    terminal.say(f"Mapping: {a.out / read_json(a.out / RECORD)['mapping_file']}")
    terminal.closing(result, a.out)


def fit(a: Namespace) -> None:
    def show(result: Any, scale: VerbalScale) -> None:
        (terminal.list_system if "comparisons" in result.data.inputs else terminal.system)(result, scale)

    _analyse(a, show, **_fitting(a), previous=a.previous)
    terminal.say(f"System: {a.out / 'system.kbf'}", "bold")


def compare(a: Namespace) -> None:
    numbers = {"deviations": a.interval_deviations, "least_relative_deviation": a.interval_least_deviation}
    interval_test = {name: value for name, value in numbers.items() if value is not None} or a.interval_test
    case = {"system": a.system, "case_info": a.case_info, "interval_test": interval_test}
    _analyse(
        a,
        terminal.weighed_list if a.comparisons else terminal.comparison,
        alternatives=a.alternatives,
        **case,
        **_fitting(a),
        **_sampling(a),
    )


def search(a: Namespace) -> None:
    _analyse(
        a, terminal.search, system=a.system, database=a.database, prior_present=a.prior_present, **_fitting(a)
    )


def verify(a: Namespace) -> int:
    with terminal.showing_progress():
        verification = kbf_jax.verify(a.case, a.system, device=a.device)
    terminal.verification(verification)
    return int(not verification)


def validate(a: Namespace) -> None:
    sizes = {"known_size": a.known_size, "trace_size": a.trace_size}
    _analyse(a, terminal.validation, **_fitting(a), log10_ratios=a.log10_ratios, **sizes)


def classify(a: Namespace) -> None:
    _analyse(
        a, terminal.classification, model=a.model, class_priors=dict(a.class_prior) or None, **_sampling(a)
    )


def two_stage(a: Namespace) -> None:
    _analyse(a, terminal.two_stage, alpha=a.alpha, statistic=a.statistic, relevant=a.relevant)


def outliers(a: Namespace) -> None:
    _analyse(a, terminal.outliers, alpha=a.alpha)


def demo(a: Namespace) -> None:
    names = (Path("kbf-demo" + f"-{n}" * (n > 1)) for n in count(1))
    out = a.out or next(name for name in names if a.overwrite or not name.exists())
    with output_folder(out, a.overwrite) as folder, terminal.showing_progress():
        from kbf_jax.api.demo import demo_tables

        results = kbf_jax.demo(seed=a.seed, device=a.device)
        for case, result in results.items():
            kbf_jax.save(result, folder / case, command=a.command_line)
        (folder / "data").mkdir()
        for name, table in demo_tables(a.seed).items():
            write_table(table, folder / "data" / f"{name}.csv")
    for case, result in results.items():
        terminal.heading(f"A simulated {case} case")
        terminal.comparison(result, DEFAULT_SCALE)
        terminal.closing(result, out / case)
    terminal.say(f"The simulated tables, to try with kbf compare, are in {out / 'data'}")


def diagnose(a: Namespace) -> int:
    from kbf_jax.report.posterior import open_posterior, write_diagnostics

    tree = open_posterior(a.posterior)
    diagnosis = kbf_jax.diagnose(tree)
    out = a.out or (a.posterior if a.posterior.is_dir() else a.posterior.parent) / DIAGNOSTICS
    # The plots beside a posterior are drawn from it alone, so drawing them again loses nothing.
    with output_folder(out, a.overwrite or a.out is None) as folder:
        plots = [out / path.name for path in write_diagnostics(tree, folder, diagnosis)]
    terminal.diagnosis(diagnosis)
    terminal.say(f"Plots: {', '.join(map(str, plots))}")
    return int(bool(diagnosis.problems))


def run(a: Namespace) -> None:
    with terminal.showing_progress():
        results = kbf_jax.run(
            a.config, a.out, repetitions=a.repetitions, jobs=a.jobs, cluster=a.cluster, device=a.device
        )
    terminal.say(
        f"{len(results):,} rows of results are in {a.out / 'results.csv'}, with summaries and figures beside them."
    )


def data(a: Namespace) -> None:
    from kbf_jax.io.downloads.datasets import DATASETS

    with terminal.showing_progress():
        folder = kbf_jax.data(a.name, a.out)
    about = DATASETS[a.name]
    terminal.say(f"{about.description}\nCredit: {about.credit}\nLicence: {about.licence}")
    terminal.say(f"The population, known and trace tables are in {folder}")


def _reading(a: Namespace) -> ReadOptions:
    return ReadOptions(**{option.name: getattr(a, option.name) for option in fields(ReadOptions)})


def _fitting(a: Namespace) -> dict[str, Any]:
    return {"model": a.model, "recipe": dict(a.recipe), "relevant": a.relevant}


def _sampling(a: Namespace) -> dict[str, Any]:
    return {"sampler": dict(a.sampler), "posterior": a.posterior}


def _analyse(a: Namespace, show: Callable[[Any, VerbalScale], None], **options: Any) -> None:
    """Call the function that has the command's name, save its result, and summarise it."""
    check_output(a.out, a.overwrite)
    scale = VerbalScale.read(a.verbal_scale) if a.verbal_scale else DEFAULT_SCALE
    if a.kernel_option and not a.kernel:
        raise InputError("--kernel-option needs --kernel.")
    with terminal.showing_progress():
        result = getattr(kbf_jax, a.command.replace("-", "_"))(
            **{
                name: getattr(a, name)
                for name in ("population", "known", "trace", "comparisons", "seed")
                if name in a
            },
            kernel=a.kernel and {**dict(a.kernel_option), "name": a.kernel},
            scores=a.scores,
            priors=dict(a.prior),
            device=a.device,
            read=_reading(a),
            **options,
        )
        kbf_jax.save(result, a.out, overwrite=a.overwrite, scale=scale, command=a.command_line)
    terminal.opening(result)
    show(result, scale)
    terminal.closing(result, a.out)
