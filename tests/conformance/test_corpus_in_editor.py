"""Opening and saving real FlowDrop workflows, from the folder that FLOWDROP_CORPUS names."""

import os
import shutil
from pathlib import Path

import pytest

from flowdrop_temporal import Settings, load_workflow
from flowdrop_temporal.core.errors import InvalidWorkflowError
from flowdrop_temporal.nodes.registry import catalogue_of
from tests.support.editor import Editor, check_round_trip

FOLDER = os.environ.get("FLOWDROP_CORPUS")
__test__ = bool(FOLDER)

CORPUS = Path(FOLDER or "").resolve()
FILES = [*CORPUS.glob("drupal-*/*.yml"), *CORPUS.glob("editor-json/*.json")] if FOLDER else []


@pytest.fixture(scope="module")
def catalogue():
    return catalogue_of([], CORPUS / "node-types", Settings())


@pytest.mark.parametrize("file", sorted(FILES), ids=lambda file: file.stem.rpartition(".")[2])
def test_it_is_drawn_whole_and_a_save_changes_nothing_for_a_run(tmp_path, catalogue, file):
    shutil.copyfile(file, tmp_path / file.name)
    is_saved = check_round_trip(tmp_path, catalogue, load_workflow(file).id)
    assert is_saved or not file.stem.rpartition(".")[2].startswith("level_")


def test_a_refused_save_names_the_executor_also_of_a_type_that_came_later(tmp_path):
    [file] = CORPUS.glob("*/*.flowdrop_chat_processor_v2.yml")
    for each in (file, *CORPUS.glob("node-types/*.get_node_types.yml")):
        shutil.copyfile(each, tmp_path / each.name)
    editor = Editor(tmp_path, catalogue_of([], None, Settings()), "flowdrop_chat_processor_v2")
    with pytest.raises(InvalidWorkflowError, match=r"needs the executor \w+:get_node_types"):
        editor.save()
