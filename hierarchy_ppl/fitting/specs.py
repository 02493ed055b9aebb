"""The models of one call, in a form that travels to workers and keys their finished jobs."""

import ast
import hashlib
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.fitting.candidates import Candidate, Models, Setting, find_candidates
from hierarchy_ppl.jobs.running import Workers
from hierarchy_ppl.responses.lookup import Asked
from hierarchy_ppl.worlds.world import World


class ModelSpec(NamedTuple):
    """A model, with those of the call's parameters that it takes."""

    name: str
    model: Any  # a name, an absolute path, a function or a class
    parameters: dict[str, Any]
    contents: list[str]  # a digest of each of its files
    free: tuple[str, ...]  # its theory's parameters that are estimated
    digest: Sequence[str] = ()  # of what it computes

    @classmethod
    def of(
        cls, name: str, model: Any, parameters: dict[str, Any], free: tuple[str, ...] = ()
    ) -> "ModelSpec":
        return cls(name, _located(model), parameters, _contents(_located(model)), free)

    def candidate(self, world: World, response: Asked = "move") -> Candidate:
        """Use it with 64-bit JAX."""
        setting = Setting(world, free=self.free)
        return find_candidates({self.name: self.model}, setting, response, self.parameters)[0]

    def check_unchanged(self) -> None:
        """A result from other text would be kept under this text's key."""
        if _contents(self.model) != self.contents:
            raise ModelError(
                f"{self.model} changed during the run, or a worker does not see the same file."
            )

    def key(self, workers: Workers) -> list[Any]:
        if not isinstance(self.model, str) and workers.folder is not None:
            raise InputError(
                f"An edit to {self.name} could not be noticed, so its jobs cannot be kept in a "
                "folder. Give it as a name or a .py file."
            )
        return [
            self.name,
            self.contents or repr(self.model),
            self.parameters,
            self.free,
            self.digest,
        ]


def find_specs(
    world: World,
    models: Models,
    parameters: Mapping[str, Any],
    response: Asked = "move",
    free: tuple[str, ...] = (),
) -> list[ModelSpec]:
    """Whatever is wrong with a model or parameter is refused here, before any job starts."""
    for name in (
        name for name, value in parameters.items() if np.ndim(value) or isinstance(value, Mapping)
    ):
        raise InputError(f"{name} must be one number.")
    with jax.enable_x64():
        found = find_candidates(models, Setting(world, free=free), response, parameters)
        return [
            ModelSpec.of(
                each.name,
                each.model,
                each.held | each.settings,
                tuple(
                    name for name in (*(r[0] for r in each.ranges), *free) if name in each.rule.free
                ),
            )._replace(digest=each.digest())
            for each in found
        ]


def _located(model: Any) -> Any:
    """A worker has its own working folder."""
    if not isinstance(model, str | PathLike):
        return model
    text = fspath(model)
    return str(Path(text).absolute()) if text.lower().endswith(".py") else text


def _contents(model: Any) -> list[str]:
    """Of a model's file, and of each file that it names in a string, as its THEORY may."""
    is_file = isinstance(model, str) and Path(model).is_absolute() and _is_file(Path(model))
    paths, digests = [Path(model).resolve()] if is_file else [], []
    for path in paths:
        content = path.read_bytes()
        digests.append(hashlib.sha256(content).hexdigest())
        for text in _strings(content) if path.suffix.lower() == ".py" else ():
            if _is_file(named := path.parent / text) and named.resolve() not in paths:
                paths.append(named.resolve())
    return digests


def _strings(source: bytes) -> list[str]:
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):  # loading the model reports it, with the line
        return []
    return [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a docstring is too long to be a name
        return False
