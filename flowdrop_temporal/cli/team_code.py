"""Imports the team's own code, which `--nodes` and `FLOWDROP_CLIENT` name."""

import importlib
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from flowdrop_temporal.core.errors import SettingsError
from flowdrop_temporal.nodes.decorator import Executor


def imported(name: str, option: str) -> ModuleType:
    """Import one of the team's modules, by its name from the working directory or by its path."""
    folder, module = (
        (Path(name).parent, Path(name).stem) if name.endswith(".py") else (Path(), name)
    )
    if name.endswith(".py") and not Path(name).is_file():
        raise SettingsError(f"{option}: there is no file {name}")
    sys.path.insert(0, str(folder.resolve()))
    try:
        found = importlib.import_module(module)
    except Exception as error:
        raise SettingsError(f"{option}: cannot import {name}: {_fault(error, module)}") from None
    if name.endswith(".py") and Path(found.__file__ or "").resolve() != Path(name).resolve():
        raise SettingsError(f"{option}: rename {name}, as another module is called {module}")
    return found


def _fault(error: Exception, module: str) -> str:
    """Describe an import's error with its line in the module, since no traceback is shown."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_globals.get("__name__") == module]
    return f"{type(error).__name__}: {error}" + (f" (line {lines[-1]})" if lines else "")


def nodes_of(modules: list[str] | None) -> list[Executor[..., Any]]:

    nodes = []
    for name in modules or ():
        members = vars(imported(name, "--nodes")).values()
        if not (found := [member for member in members if isinstance(member, Executor)]):
            raise SettingsError(f"--nodes: {name} has no function with @node above it")
        nodes += found
    return nodes
