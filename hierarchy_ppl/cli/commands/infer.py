"""Infer the posterior over hierarchies of a world.

With --out, it writes posterior.nc, report.html and explore.html, and a long run that was
interrupted resumes when the same command is given again.
"""

from __future__ import annotations

import argparse
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hierarchy_ppl.cli import options
from hierarchy_ppl.cli.output import Files, Output, add_out, coclustering_of
from hierarchy_ppl.limits import EXPLORER

if TYPE_CHECKING:
    from hierarchy_ppl.posterior import Posterior

_CHECKPOINT = ".unfinished-run"
_SETTINGS = (
    "model",
    "method",
    "chains",
    "warmup",
    "draws",
    "thinning",
    "levels",
    "evidence",
    "seed",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_world(parser)
    options.add_model(parser)
    options.add_sampler(parser)
    parser.add_argument(
        "--levels",
        type=lambda text: "auto" if text.lower() == "auto" else options.whole_number(2)(text),
        default=2,
        metavar="N|auto",
        help="2 (the default) is states and clusters; more clusters the clusters again",
    )
    parser.add_argument(
        "--evidence",
        action="store_true",
        help="estimate the log evidence, with its standard error, if the method does not give it",
    )
    add_results(parser)


def add_results(parser: argparse.ArgumentParser) -> None:
    options.add_loss(parser)
    options.add_seed(parser)
    add_out(
        parser,
        "posterior.nc",
        "report.html",
        "explore.html",
        metavar="DIR",
        help="a folder for posterior.nc, report.html and explore.html",
    )


def run(arguments: argparse.Namespace) -> Output:
    parameters = options.model_parameters(arguments, (*_SETTINGS, "progress", "checkpoint"))
    world = options.read_world(arguments, options.limit_of_method(arguments))
    from hierarchy_ppl import infer
    from hierarchy_ppl.inference.mcmc.checkpoint import Checkpoints

    checkpoint = None
    if arguments.out is not None:
        checkpoint = Checkpoints(Path(arguments.out, _CHECKPOINT))
    posterior = infer(
        world,
        progress=sys.stderr.isatty(),
        checkpoint=checkpoint,
        **{name: getattr(arguments, name) for name in _SETTINGS},
        **parameters,
    )
    output = output_of(posterior, arguments)
    if checkpoint is None or output.files is None:
        return output
    return output._replace(files=output.files._replace(tidy=checkpoint.remove_own))


def output_of(posterior: Posterior, arguments: argparse.Namespace) -> Output:
    from hierarchy_ppl.planning.appraisal import appraise
    from hierarchy_ppl.posterior.display import as_text

    files = None
    if arguments.out is not None:
        write = partial(_write, posterior, arguments.loss)
        pages = (
            ", report.html and explore.html" if _is_explorable(posterior) else " and report.html"
        )
        files = Files(f"posterior.nc{pages}", arguments.out, write)
    text = as_text(posterior, arguments.loss)
    evaluation, better_model = appraisal = appraise(posterior.point_estimate(arguments.loss))
    data = _as_data(posterior, arguments.loss) if arguments.json else {}
    data["planning"] = evaluation and asdict(evaluation) | {"better_model": better_model}
    return Output(data, f"{text}\n\nPlanning on it: {appraisal}" if evaluation else text, files)


def _is_explorable(posterior: Posterior) -> bool:
    return posterior.world.num_states <= EXPLORER.max_states


def _write(posterior: Posterior, loss: str, folder: str) -> None:
    from hierarchy_ppl.report import write_report

    posterior.save(folder)
    explorer = "explore.html" if _is_explorable(posterior) else ""
    write_report(posterior, Path(folder, "report.html"), loss, explorer=explorer)
    if explorer:
        posterior.explore().save(folder, beside=("report.html", "posterior.nc"))


def _as_data(posterior: Posterior, loss: str) -> dict[str, Any]:
    names, estimate = posterior.world.names, posterior.point_estimate(loss)
    world, diagnostics = posterior.world, posterior.diagnostics
    drifting = posterior._rewards_over_time
    has_rewards = "mu" in posterior.samples or drifting is not None

    def by_name(values: Any) -> dict[str, Any]:
        return dict(zip(names, values, strict=True))

    return {
        "nodes": names,
        "partition": by_name(estimate.partition.values()),
        "upper": [by_name(level.values()) for level in estimate.upper],
        "loss": loss,
        "modes": [
            {
                "mass": mode.mass,
                "partition": by_name(mode.typical.partition.values()),
                "chains": mode.chains,
            }
            for mode in posterior.modes()
        ],
        "coclustering": coclustering_of(posterior),
        "upper_coclustering": coclustering_of(posterior, is_upper=True),
        "edge_probabilities": [
            {"pair": [names[world.index(state)] for state in pair], "probability": chance}
            for pair, chance in zip(world.hidden, posterior.edge_probabilities(), strict=True)
        ],
        "num_clusters": posterior.num_clusters().to_dict(),
        "means": posterior.means(),
        "state_rewards": by_name(posterior.state_rewards()) if has_rewards else None,
        "rewards_over_time": None
        if drifting is None
        else {"times": drifting.index.tolist(), "rewards": by_name(drifting.to_numpy().T.tolist())},
        "reward_span": world.reward_span.tolist(),
        "log_evidence": posterior.log_evidence,
        "log_evidence_error": posterior.log_evidence_error,
        "left_out": posterior.left_out,
        "left_out_is_bound": None if posterior.exact is None else posterior.exact.is_bounded,
        "model": posterior.model,
        "method": posterior.method,
        "diagnostics": {
            name: getattr(diagnostics, name)
            for name in ("max_rhat", "min_ess", "converged", "verdict")
        },
        "seconds": posterior.seconds,
    }
