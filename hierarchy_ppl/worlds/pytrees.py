"""Make a class a JAX pytree without importing JAX, which takes longer than many a command."""

import sys
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)


class _OnImport:
    """A finder that adds one step to the import of JAX, whoever makes it."""

    def __init__(self, cls: type) -> None:
        self._cls = cls

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "jax":
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec: Any = next(filter(None, (each.find_spec(name, path) for each in others)), None)
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_register(jax: Any) -> None:
            execute(jax)
            sys.meta_path.remove(self)
            jax.tree_util.register_pytree_node_class(self._cls)

        spec.loader.exec_module = execute_and_register
        return spec


def pytree(cls: Class) -> Class:
    """`jax.tree_util.register_pytree_node_class`, now or as soon as JAX is imported."""
    if "jax" in sys.modules:
        import jax

        jax.tree_util.register_pytree_node_class(cls)
    else:
        sys.meta_path.insert(0, _OnImport(cls))
    return cls
