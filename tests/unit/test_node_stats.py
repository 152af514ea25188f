import pytest

from flowdrop_temporal.client.stats import Sample, node_stats


@pytest.mark.parametrize(("count", "median", "p95"), [(1, 1, 1), (20, 10.5, 19), (21, 11, 20)])
def test_the_percentile_is_the_nearest_rank(count, median, p95):
    found = node_stats([Sample("it", seconds, False, 0) for seconds in range(count, 0, -1)])
    assert (found.median_seconds, found.p95_seconds) == (median, p95)
