import time
from email.utils import formatdate

import pytest

from flowdrop_temporal.outbound import Reply

NOON = "Tue, 05 May 2026 12:00:00 GMT"


def reply(**headers):
    return Reply(
        429,
        {name.replace("_", "-"): [v] for name, v in headers.items()},
        b"",
        "http://a.test/d/M%C3%A4rz.pdf?x=1",
    )


@pytest.mark.parametrize(
    ("asked", "seconds"),
    [
        ("120", 120),
        (" 1.5 ", 1.5),
        ("86400", 3600),
        ("9" * 5000, 3600),
        ("Tue, 05 May 2026 12:01:30 GMT", 90),
        ("Tuesday, 05-May-26 12:01:30 GMT", 90),
        ("Tue May  5 12:01:30 2026", 90),
        ("Fri, 31 Dec 9999 23:59:59 GMT", 3600),
        ("Tue, 05 May 2026 11:00:00 GMT", None),
        *[(text, None) for text in ("", "0", "-5", "soon", "nan", "Tue, 45 May 2026 12:00:00 GMT")],
    ],
    ids=lambda value: str(value)[:32],
)
def test_retry_after_is_seconds_or_a_date_by_the_remotes_clock(asked, seconds):
    assert reply(retry_after=asked, date=NOON).retry_after == seconds


def test_without_the_remotes_date_our_own_clock_counts():
    assert 500 < reply(retry_after=formatdate(time.time() + 600, usegmt=True)).retry_after <= 600


@pytest.mark.parametrize(
    ("disposition", "filename"),
    [
        ("", "März.pdf"),
        ('attachment; filename="../a; b.pdf"', "a; b.pdf"),
        ("attachment; filename*=UTF-8''%C3%BC.pdf; filename=u.pdf", "ü.pdf"),
    ],
)
def test_a_file_is_named_by_the_remote_or_by_its_address(disposition, filename):
    assert reply(content_disposition=disposition).file.filename == filename
