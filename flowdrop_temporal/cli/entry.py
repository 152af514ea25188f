"""Runs the command that was typed, and prints a `FlowDropError` without a traceback."""

import re
import sys

from flowdrop_temporal.cli.app import app
from flowdrop_temporal.cli.output import REFUSED, reserve_stdout, say, show_json
from flowdrop_temporal.core.errors import FlowDropError, InputError, InvalidWorkflowError


def run_command() -> None:
    as_json = "--json" in sys.argv
    reserve_stdout(for_json=as_json)
    try:
        for word in sys.argv[1:]:
            if re.search("[\udc80-\udcff]", word):  # how Python keeps a byte that it cannot decode
                raise InputError(f"the argument {word[:100]!a} is not UTF-8")
        app(prog_name="flowdrop-temporal")
    except FlowDropError as error:
        say(f"error: {error}", "red")
        if as_json:
            details = {"details": error.problems} if isinstance(error, InvalidWorkflowError) else {}
            show_json({"success": False, "error": str(error), "error_code": error.code, **details})
        sys.exit(REFUSED)
