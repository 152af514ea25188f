"""`flowdrop-temporal`, and `python -m flowdrop_temporal`."""

import gc
import sys

_EXTRAS = ("typer", "rich", "fastapi", "uvicorn", "sse_starlette", "opentelemetry")


def main() -> None:
    # Python's default of 700 spends a fifth of a command's start on collecting no garbage.
    gc.set_threshold(20_000)
    try:
        from flowdrop_temporal.cli.entry import run_command

        run_command()
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _EXTRAS:
            raise
        advice = "the commands need the extra `all`: pip install 'flowdrop-temporal[all]'"
        print(f"error: {error.name} is missing, and {advice}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
