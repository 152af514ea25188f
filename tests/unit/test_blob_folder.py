"""Removing a blob from a folder while others store it."""

import hashlib
import os
from pathlib import Path

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.converter import (
    StorageDriverRetrieveContext,
    StorageDriverStoreContext,
    StorageDriverWorkflowInfo,
)

from flowdrop_temporal.worker.blob_folder import FolderDriver

VALUE = Payload(data=b"a value")
RUN = StorageDriverWorkflowInfo(namespace="default", id="run", type="FlowDropRun")


async def stored(folder):
    driver = FolderDriver(str(folder))
    [claim] = await driver.store(StorageDriverStoreContext(target=RUN), [VALUE])
    return driver, claim


async def test_the_first_release_can_read_a_blob(tmp_path):
    _, claim = await stored(tmp_path)
    digest = claim.claim_data["sha256"]
    data = (tmp_path / digest[:2] / digest).read_bytes()
    assert (hashlib.sha256(data).hexdigest(), Payload.FromString(data).data) == (digest, VALUE.data)


@pytest.mark.parametrize("step", ["replace", "unlink"])
@pytest.mark.parametrize("is_before", [True, False])
async def test_a_write_at_any_step_of_a_removal_keeps_the_blob(
    tmp_path, monkeypatch, step, is_before
):
    driver, claim = await stored(tmp_path)
    [note] = tmp_path.glob("owners/*/*/*")
    [blob] = driver.blobs("default")
    os.utime(tmp_path / blob.digest[:2] / blob.digest, (1, 1))
    original = getattr(Path, step)

    def with_a_write(*arguments, **options):
        monkeypatch.undo()
        owner = str(note.parent.relative_to(tmp_path))
        if is_before:
            driver._write(VALUE, owner)
        original(*arguments, **options)
        if not is_before:
            driver._write(VALUE, owner)

    listed = driver.blobs("default")
    monkeypatch.setattr(Path, step, with_a_write)
    driver.remove(listed)
    assert await driver.retrieve(StorageDriverRetrieveContext(), [claim]) == [VALUE]
    assert len(driver.blobs_of("default", "FlowDropRun", "run")) == 1


async def test_a_blob_that_a_crash_left_aside_is_still_read_and_listed(tmp_path):
    driver, claim = await stored(tmp_path)
    [path] = tmp_path.glob("??/*")
    path.rename(path.with_suffix(".going"))
    assert await driver.retrieve(StorageDriverRetrieveContext(), [claim]) == [VALUE]
    assert len(driver.remove(driver.blobs("default"))) == 1
    assert not [each for each in tmp_path.rglob("*") if each.is_file()]
