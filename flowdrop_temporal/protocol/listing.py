"""What a list knows of a run: its memo, and its keywords in the search attribute.

The memo has the workflow's id, the version and the labels as they are. The keywords that we search
by are digests of them, since Temporal's stores differ in how they read an escape, in where they
split a keyword, and in whether case counts. A plain label is also there as `order:42`, for people
who search in Temporal's own UI.
"""

import hashlib
import re

from temporalio.common import SearchAttributeKey, SearchAttributePair, TypedSearchAttributes

from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.graph.versions import version_of
from flowdrop_temporal.protocol.lines import place_of
from flowdrop_temporal.protocol.runs import Launch, Memo

LABELS_ATTRIBUTE = SearchAttributeKey.for_keyword_list("FlowDropLabels")

CONTINUED = "@continued"
"""The keyword of a run that has continued as new, so that Temporal's start time is not its own."""

WORKFLOW_PREFIX = "@w"

_PLAIN = re.compile(r"\w[\w.:@+/-]{1,119}", re.ASCII)  # so that all fit in an attribute's 2 KB


def first_memo(launch: Launch) -> Memo:
    return Memo(
        launch.plan.workflow_id,
        version=version_of(launch.plan),
        labels=launch.labels,
        place=place_of(launch),
    )


def search_attributes(launch: Launch) -> TypedSearchAttributes:
    """They are empty if the namespace lacks ours, as Temporal would then refuse the start."""
    if not launch.is_indexed:
        return TypedSearchAttributes.empty
    return TypedSearchAttributes([SearchAttributePair(LABELS_ATTRIBUTE, keywords(launch))])


def keywords(launch: Launch, *, has_continued: bool = False) -> list[str]:
    labels = launch.labels.items()
    return [
        workflow_keyword(launch.plan.workflow_id),
        version_keyword(version_of(launch.plan)),
        *(label_keyword(name, value) for name, value in labels),
        *filter(_PLAIN.fullmatch, (f"{name}:{value}" for name, value in labels)),
        *[CONTINUED] * has_continued,
    ]


def workflow_keyword(workflow_id: str) -> str:
    return WORKFLOW_PREFIX + _digest(workflow_id)


def version_keyword(version: str) -> str:
    return f"@v{_digest(version)}"


def label_keyword(name: str, value: str) -> str:
    return f"@l{_digest(name, value)}"


def _digest(*texts: str) -> str:
    return hashlib.sha256(dumps(texts)).hexdigest()[:24]
