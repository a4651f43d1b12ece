"""The commands and their options. Only the standard library is imported, so that help is instant."""

import argparse
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from kbf_jax import __version__
from kbf_jax.io.options import ReadOptions

_TABLES = {
    "population": "the reference population: a table with a source column, or a folder",
    "known": "objects of the suspected sources; a source column names the sets",
    "comparisons": "a matcher's scores, a row for each pair; to fit or validate, with its truth",
    "database": "the sources to search, named in a source column (default: the population)",
    "trace": "the questioned objects; a source column names the sets",
}
_MODELS = "auto, profile, mvkd, score-lr, population or common-source"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kbf",
        description="Weigh forensic evidence with calibrated Bayes factors.",
        epilog="Start with: kbf demo",
    )
    parser.add_argument("--version", action="version", version=f"kbf_jax {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")

    demo = command("demo", "run two cases on simulated paint spectra")
    demo.add_argument(
        "--out", type=Path, metavar="DIR", help="where the results go (default: a new folder kbf-demo)"
    )
    _overwrite(demo)
    _seed_and_device(demo)

    inspect = command("inspect", "show how a file or a folder is read, and write its mapping.toml")
    inspect.add_argument("path", type=Path, help="a table, a spectrum or a folder")
    inspect.add_argument("--comparisons", action="store_true", help="it is a list of comparisons")
    _tables(inspect, verbal_scale=False)

    fit = command("fit", "fit and validate a system on a population, and save it for casework")
    _population_or_list(fit, required=False)
    _tables(fit)
    fit.add_argument("--model", default="auto", help=f"{_MODELS} (default: auto)")
    fit.add_argument(
        "--previous",
        type=Path,
        metavar="FILE",
        help="an earlier system, to show what changed; alone, to upgrade it",
    )
    _modelling(fit, seeded=False)

    compare = command("compare", "weigh every known set against every trace set")
    _system_or_population(compare)
    _tables(compare, optional=("known", "trace", "comparisons"))
    compare.add_argument("--model", default="auto", help=f"{_MODELS} (default: auto)")
    compare.add_argument(
        "--case-info", type=Path, metavar="FILE", help="TOML whose entries open the statement"
    )
    compare.add_argument(
        "--alternatives",
        action="store_true",
        help="for a single case, fit every other model too and give its value",
    )
    interval = compare.add_argument_group("the interval test")
    interval.add_argument(
        "--interval-test", action="store_true", help="give it beside the factor; it needs concentrations"
    )
    interval.add_argument(
        "--interval-deviations", type=float, metavar="N", help="to each side of the known mean (default: 4)"
    )
    interval.add_argument(
        "--interval-least-deviation",
        type=float,
        metavar="SHARE",
        help="as a share of that mean (default: 0.03)",
    )
    _modelling(compare, sampled=True)

    search = command("search", "rank a database's sources for each trace set")
    _system_or_population(search)
    _tables(search, "trace", optional=("database",))
    search.add_argument(
        "--prior-present",
        type=float,
        default=0.5,
        metavar="P",
        help="the prior probability that the source is in the database (default: 0.5)",
    )
    search.add_argument("--model", default="auto", help=f"{_MODELS} (default: auto)")
    _modelling(search, seeded=False)

    validate = command("validate", "measure how good the models' factors are on a population")
    _population_or_list(validate)
    _tables(validate, optional=("known", "trace"))
    validate.add_argument(
        "--log10-ratios",
        metavar="COLUMN",
        help="of the comparisons: another system's ratios, to judge as they stand",
    )
    validate.add_argument(
        "--model", action="append", help=f"{_MODELS}; may be repeated (default: all that apply)"
    )
    for role in ("known", "trace"):
        validate.add_argument(f"--{role}-size", type=int, metavar="N", help=f"objects in each {role} set")
    _modelling(validate)
    for fitting in (fit, compare, search, validate):
        fitting.add_argument(
            "--relevant",
            action="append",
            metavar="COLUMN=VALUE",
            help="the subgroup of the population that says what is rare; may be repeated",
        )
        _settings(fitting, "--recipe", "a tuning constant, such as folds=6; a system's report lists them")

    verify = command("verify", "recompute a case from its folder, and say if anything differs")
    verify.add_argument("case", type=Path, help="a folder that kbf compare wrote")
    verify.add_argument(
        "--system", type=Path, required=True, metavar="FILE", help="the system that weighed it"
    )
    _seed_and_device(verify, seeded=False)

    classify = command("classify", "give each trace set a probability for each known class")
    _tables(classify, "known", "trace")
    _settings(
        classify, "--class-prior", "a class's prior weight; give all or none (default: equal)", "CLASS=WEIGHT"
    )
    classify.add_argument(
        "--model",
        choices=("auto", "multiclass"),
        default="auto",
        help="the discriminant, or the dissertation's score model alone (default: auto)",
    )
    _modelling(classify, sampled=True)

    two_stage = command(
        "two-stage", "test whether sets are indistinguishable, with a random match probability"
    )
    _tables(two_stage, "population", "known", "trace")
    two_stage.add_argument(
        "--statistic",
        choices=("auto", "variance-ratio", "single-source"),
        default="auto",
        help="by default the dissertation's single-source only if a kernel, scores or a prior is given",
    )
    two_stage.add_argument(
        "--relevant",
        action="append",
        metavar="COLUMN=VALUE",
        help="the subgroup of the population that the match probability counts; may be repeated",
    )
    outliers = command("outliers", "check each known object against the rest of its set")
    _tables(outliers, "known", optional=("population",))
    for test in (two_stage, outliers):
        test.add_argument("--alpha", type=float, default=0.05, help="the level of the test (default: 0.05)")
        _modelling(test, seeded=test is two_stage)

    diagnose = command("diagnose", "check a posterior, and draw its trace, rank, posterior and fit plots")
    diagnose.add_argument("posterior", type=Path, help="a posterior.nc")
    diagnose.add_argument(
        "--out", type=Path, metavar="DIR", help="for the plots (default: diagnostics, beside it)"
    )
    _overwrite(diagnose)

    run = command("run", "run or resume the study that a config file describes")
    run.add_argument("config", type=Path, help="a TOML file")
    run.add_argument("--out", type=Path, required=True, metavar="DIR", help="where the results go")
    run.add_argument("--repetitions", type=int, metavar="N", help="instead of the config's")
    run.add_argument("--jobs", type=int, metavar="N", help="processes (default: one for each core)")
    run.add_argument("--cluster", metavar="ADDRESS", help="a dask scheduler to run on")
    run.add_argument("--device", choices=("cpu", "gpu", "auto"), help="instead of the config's")

    data = command("data", "download a real data set")
    data.add_argument("name", help="glass-nfi or paint-ftir")
    data.add_argument(
        "--out", type=Path, metavar="DIR", help="its parent folder (default: $KBF_DATA, or the cache)"
    )
    return parser


def _system_or_population(parser: argparse.ArgumentParser) -> None:
    reference = parser.add_mutually_exclusive_group(required=True)
    reference.add_argument("--system", type=Path, metavar="FILE", help="a system.kbf that kbf fit saved")
    reference.add_argument("--population", type=Path, metavar="FILE", help=_TABLES["population"])


def _population_or_list(parser: argparse.ArgumentParser, required: bool = True) -> None:
    reference = parser.add_mutually_exclusive_group(required=required)
    for role in ("population", "comparisons"):
        reference.add_argument(f"--{role}", type=Path, metavar="FILE", help=_TABLES[role])


def _tables(
    parser: argparse.ArgumentParser, *required: str, optional: tuple[str, ...] = (), verbal_scale: bool = True
) -> None:
    for role in required + optional:
        parser.add_argument(
            f"--{role}", type=Path, required=role in required, metavar="FILE", help=_TABLES[role]
        )
    parser.add_argument(
        "--scores", type=Path, metavar="FILE", help="a precomputed score matrix; the tables then name objects"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="where the results and the report go"
    )
    _overwrite(parser)
    if verbal_scale:
        parser.add_argument(
            "--verbal-scale", type=Path, metavar="FILE", help="a laboratory's own scale, in TOML"
        )
    reading = parser.add_argument_group("reading the files")
    for option in fields(ReadOptions):
        flag = f"--{option.name.replace('_', '-')}"
        if isinstance(option.default, bool):
            reading.add_argument(flag, action="store_true", **option.metadata)
        elif isinstance(option.default, tuple):
            reading.add_argument(
                flag,
                action="extend",
                nargs="+",
                default=[],
                metavar="NUMBER" if option.name == "axis_range" else "NAME",
                **option.metadata,
            )
        else:
            metavar = None if "choices" in option.metadata else "FILE" if option.name == "mapping" else "NAME"
            reading.add_argument(flag, default=option.default, metavar=metavar, **option.metadata)


def _modelling(parser: argparse.ArgumentParser, sampled: bool = False, seeded: bool = True) -> None:
    parser.add_argument(
        "--kernel", metavar="NAME", help="such as gaussian, log-distance or spectral (default: from the data)"
    )
    _settings(parser, "--kernel-option", "a setting of the kernel, such as bandwidth=2")
    _settings(parser, "--prior", "a setting of the score models' priors, such as theta_sd=10")
    if sampled:
        _settings(parser, "--sampler", "a setting of NUTS, such as draws=2000")
        parser.add_argument(
            "--posterior", action=argparse.BooleanOptionalAction, help="force or skip sampling the posterior"
        )
    _seed_and_device(parser, seeded)


def _overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in DIR")


def _seed_and_device(parser: argparse.ArgumentParser, seeded: bool = True) -> None:
    if seeded:
        parser.add_argument(
            "--seed", type=int, default=0, metavar="N", help="of all random numbers (default: 0)"
        )
    parser.add_argument(
        "--device", choices=("cpu", "gpu", "auto"), default="auto", help="where to compute (default: auto)"
    )


def _settings(parser: argparse.ArgumentParser, flag: str, meaning: str, metavar: str = "KEY=VALUE") -> None:
    parser.add_argument(
        flag, type=_setting, action="append", default=[], metavar=metavar, help=f"{meaning}; may be repeated"
    )


def _setting(text: str) -> tuple[str, object]:
    key, equals, value = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} needs an = sign")
    for number in (int, float):
        with suppress(ValueError):
            return key, number(value)
    return key, {"true": True, "false": False}.get(value.lower(), value)
