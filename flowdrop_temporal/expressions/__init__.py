"""The four expression engines: Twig, the expression language, JSONPath and property paths.

An expression sees JSON values and nothing else, and runs on a budget of time and memory. The
functions block for up to that long, so call them in a thread. docs/expressions.md is the reference.
"""

from flowdrop_temporal.expressions.date_formats import php_date
from flowdrop_temporal.expressions.dates import parse_date
from flowdrop_temporal.expressions.engines import (
    Engine,
    Extraction,
    evaluate,
    extract,
    render_plain,
    search,
    validate,
)
from flowdrop_temporal.expressions.errors import ExpressionError
from flowdrop_temporal.expressions.php import to_text

__all__ = [
    "Engine",
    "ExpressionError",
    "Extraction",
    "evaluate",
    "extract",
    "parse_date",
    "php_date",
    "render_plain",
    "search",
    "to_text",
    "validate",
]
