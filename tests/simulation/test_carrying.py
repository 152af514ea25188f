from collections import Counter

from tests.simulation.carrying import carry_on


def test_a_run_that_is_broken_off_anywhere_is_carried_on_to_a_clean_result_with_no_effect_twice():
    tally = Counter()
    for seed in range(120):
        try:
            tally += carry_on(seed)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error
    endings = ("failed", "cancelled", "terminated", "as a clean run")
    assert all(tally[each] > 20 for each in (*endings, "kept calls", "kept in later rounds")), tally
