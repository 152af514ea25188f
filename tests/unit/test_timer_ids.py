from urllib.parse import quote

import pytest

from flowdrop_temporal.core.timer_ids import run_of_timer, timer_id

UUID = "0b1e5c1e-7f0a-4c3e-9a55-3d2f6b8c9e01"


@pytest.mark.parametrize("run_id", ["order-42", "a b?#%~41~", "Bestellung-ü-😀"])
def test_a_timers_id_names_its_run_and_needs_no_quoting(run_id):
    id = timer_id(run_id, UUID)
    assert (run_of_timer(id), quote(id, safe="")) == (run_id, id)


@pytest.mark.parametrize("id", [UUID, "timer-", f"timer-{'0' * 16}-~{'f' * 30}~"])
def test_any_other_id_names_none(id):
    assert run_of_timer(id) is None
