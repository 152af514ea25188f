"""What a list knows of a run: its memo, and its keywords in the search attribute.

The memo has the labels and the version as they are. The keywords only let Temporal narrow a search.
"""

import hashlib
import re

from temporalio.common import SearchAttributeKey, SearchAttributePair, TypedSearchAttributes

from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.graph.versions import version_of
from flowdrop_temporal.protocol.runs import Launch, Memo

LABELS_ATTRIBUTE = SearchAttributeKey.for_keyword_list("FlowDropLabels")

_PLAIN = re.compile(r"@?\w[\w.-]*:[\w.:@+/-]*", re.ASCII)
_LONGEST_PLAIN = 120  # a run's keywords must fit in Temporal's 2 KB for one attribute


def first_memo(launch: Launch) -> Memo:
    return Memo(launch.plan.workflow_id, version=version_of(launch.plan), labels=launch.labels)


def search_attributes(launch: Launch) -> TypedSearchAttributes | None:
    """None if the namespace lacks the attribute, as Temporal would then refuse the start."""
    if not launch.is_indexed:
        return None
    return TypedSearchAttributes([SearchAttributePair(LABELS_ATTRIBUTE, keywords(launch))])


def keywords(launch: Launch) -> list[str]:
    own = [workflow_keyword(launch.plan.workflow_id), version_keyword(version_of(launch.plan))]
    return own + [label_keyword(name, value) for name, value in launch.labels.items()]


def workflow_keyword(workflow_id: str) -> str:
    return _keyword(f"@workflow:{workflow_id}")


def version_keyword(version: str) -> str:
    return _keyword(f"@version:{version}")


def label_keyword(name: str, value: str) -> str:
    # A label's name may begin with `@` too, so that is doubled.
    return _keyword(f"{'@' * name.startswith('@')}{name}:{value}")


def _keyword(text: str) -> str:
    """The text itself if it is plain, so that it can be typed in Temporal's UI, or else a digest.

    Temporal's stores differ in how they read an escape, and in where they split a keyword.
    """
    if len(text) <= _LONGEST_PLAIN and _PLAIN.fullmatch(text):
        return text
    return f"@sha256:{hashlib.sha256(dumps(text)).hexdigest()[:32]}"
