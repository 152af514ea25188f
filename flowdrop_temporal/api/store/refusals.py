"""The errors that prevent a save (STORE-5). An empty graph, a cycle or a faulty child does not."""

from flowdrop_temporal.api.envelope import ForbiddenError
from flowdrop_temporal.api.store.folder import Library
from flowdrop_temporal.core.errors import InvalidWorkflowError, Problem
from flowdrop_temporal.graph.catalogue import MissingType
from flowdrop_temporal.graph.files import parse_workflow
from flowdrop_temporal.graph.instances import instances_of
from flowdrop_temporal.graph.validation import COMPENSATIONS, CheckedWorkflow, Validator
from flowdrop_temporal.graph.workflow import Workflow

_BLOCKS_ONLY_A_LAUNCH = ("CMP_", "ORC_")


def require_storable(stored: Workflow, workflow: Workflow, library: Library) -> None:
    if others := others_started(workflow, library):
        raise ForbiddenError(f"It is not saved, as it starts {others[0]!r}, which is not yours.")
    if found := refusals(stored, workflow, library):
        raise InvalidWorkflowError(f"{workflow.name} is not saved, as it", found)


def others_started(workflow: Workflow, library: Library) -> list[str]:
    """The workflows outside the author's scope that it would run, whether they exist yet or not."""
    if not library.scope.is_limited:
        return []
    nodes = instances_of(workflow, library.catalogue, library.workflows, ()).values()
    named = [each.workflow if isinstance(each, MissingType) else each.child for each in nodes]
    named += map(workflow.settings.get, COMPENSATIONS)
    return [id for id in named if isinstance(id, str) and id not in library.scope]


def refusals(stored: Workflow, workflow: Workflow, library: Library) -> list[Problem]:
    """What is sent is checked as it is sent (STORE-10), apart from a stored file's own oddities."""
    errors = _errors(workflow, library)
    if not errors or workflow.origin == "short_form":
        return errors
    of_the_file = _errors(parse_workflow(workflow.document), library)
    strictly_stored = parse_workflow(stored.document, repair=False)
    inherited = {(each.code, each.message) for each in _errors(strictly_stored, library)}

    def is_oddity(error: Problem) -> bool:
        # Reading a file exposes the wired ports of its embedded nodes.
        return (error.code, error.message) in inherited or error.code.endswith("_NOT_EXPOSED")

    found = [each for each in errors if each in of_the_file or not is_oddity(each)]
    return found or of_the_file


def _errors(workflow: Workflow, library: Library) -> list[Problem]:
    validator = Validator(library.catalogue, library.workflows, ())
    validator.children = {id: CheckedWorkflow() for id in library.workflows}
    errors = validator.check(workflow).errors
    return [each for each in errors if not each.code.startswith(_BLOCKS_ONLY_A_LAUNCH)]
