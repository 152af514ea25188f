"""What vendors really post to `/events/{key}`, and remotes to a callback address."""

import gzip
import tracemalloc
import uuid
import zlib

import pytest

from flowdrop_temporal import MalformedError
from flowdrop_temporal.api.bodies import MAX_VALUE_BODY_BYTES
from flowdrop_temporal.content.media import FORM
from flowdrop_temporal.content.webhook_bodies import MAX_FIELDS, value_of
from tests.api.drafts import calling
from tests.support.runs import ends

JSON = "application/json"
MULTIPART = 'Multipart/Form-Data; boundary="B"'
FIELD = b'--B\r\nContent-Disposition: form-data; name="a"\r\n\r\n1\r\n'
END = b"--B--\r\n"


def part(content, header=b"X: y", name=b"a"):
    head = b'--B\r\nContent-Disposition: form-data; name="%s"\r\n%s' % (name, header)
    return head + b"\r\n\r\n" + content + b"\r\n"


def file(content_type, size, filename="", **content):
    described = {"filename": filename, "content_type": content_type, "size": size}
    return {"$type": "file", **described, **content}


@pytest.mark.parametrize(
    ("content_type", "body", "value"),
    [
        (JSON, b"", {}),
        (JSON, b"\r\n", {}),
        (JSON, b'"paid"', "paid"),
        ("application/cloudevents+json", '\ufeff{"a": "ü"}'.encode(), {"a": "ü"}),
        (JSON, '{"a": "ü"}'.encode("utf-16"), {"a": "ü"}),
        (f"{JSON}; charset=ISO-8859-1", b'["\xfc"]', ["ü"]),
        (f"{JSON}; charset=ISO-8859-1", '["ü"]'.encode(), ["ü"]),
        *[(any, b'{"a": "b=c"}', {"a": "b=c"}) for any in ("", FORM, "text/plain", "image/png")],
        (
            FORM,
            b"a=b+c%2B&e=&n=1&n=2&l%5B%5D=0042\n",
            {"a": "b c+", "e": "", "n": ["1", "2"], "l[]": ["0042"]},
        ),
        (FORM, "a=%C3%BC&b=ü&charset=latin1".encode(), {"a": "ü", "b": "ü", "charset": "latin1"}),
        (FORM, b"a=%FC&charset=windows-1252", {"a": "ü", "charset": "windows-1252"}),
        (f"{FORM}; charset=iso-8859-1", b"%FC=1", {"ü": "1"}),
        (FORM, b'<a b="c"/>', '<a b="c"/>'),
        (f"{FORM}; charset=Windows-31J", b"a=%87%40", {"a": "①"}),
        (FORM, b"disk full", "disk full"),
        ("text/plain", b"42", "42"),
        ("text/plain; charset=latin1", b"[warn] gr\xfcn", "[warn] grün"),
        ("application/x-ndjson", b'{"a":1}\n{"a":2}\n', '{"a":1}\n{"a":2}\n'),
        ("image/png", b"\x89PNG", file("image/png", 4, base64="iVBORw==")),
        ("text/plain", b"\xcf\xf0", file("text/plain", 2, base64="z/A=")),
        (MULTIPART, part(b"w7w=", b"Content-Transfer-Encoding: BASE64") + END, {"a": "ü"}),
        (
            MULTIPART,
            part(b"=C3=BC", b"Content-Transfer-Encoding: quoted-printable") + END,
            {"a": "ü"},
        ),
        (MULTIPART, part(b"1", name=b"\xe9") + END, {r"\xe9": "1"}),
        (
            MULTIPART,
            part(b"\xe9", name=b"\xe8") + part(b"windows-1251", name=b"_charset_") + END,
            {"и": "й", "_charset_": "windows-1251"},
        ),
        (MULTIPART, b"a preamble\r\n" + FIELD * 2 + END, {"a": ["1", "1"]}),
        (
            MULTIPART,
            b"--B\r\ncontent-disposition: form-data; name=a\r\n"
            b"content-type: text/plain; charset=latin1\r\n\r\n\xfc\r\n"
            b"--B\r\nContent-Disposition: form-data; name=j\r\n"
            b"Content-Type: text/json\r\n\r\n[1]\r\n"
            b"--B\r\nContent-Disposition: form-data; name=f; filename=u; "
            b"filename*=utf-8''%C3%BC\r\n"
            b"Content-Type: text/csv\r\n\r\na,b\r\n--B--",
            {"a": "ü", "j": [1], "f": file("text/csv", 3, "ü", text="a,b")},
        ),
    ],
)
def test_each_format_becomes_a_value(content_type, body, value):
    assert value_of(body, content_type) == value


@pytest.mark.parametrize(
    ("content_type", "body", "cause"),
    [
        *[(any, b'{"a": "b=', "not usable JSON") for any in (JSON, FORM, "")],
        (JSON, b'["\xfc"]', "not usable JSON"),
        (FORM, b"a=%FC", "name its charset"),
        (FORM, b"a=1&" * MAX_FIELDS + b"a=1", "more than 10,000 fields"),
        (MULTIPART, FIELD * (MAX_FIELDS + 1) + END, "more than 10,000 fields"),
        (MULTIPART, FIELD, "cut off"),
        (MULTIPART, part(b"w", b"Content-Transfer-Encoding: base64") + END, "not valid base64"),
        (MULTIPART, (FIELD + END).replace(b"--B", b"--C"), "boundary"),
        (MULTIPART, FIELD.replace(b"name", b"title") + END, "has no name"),
        ("multipart/form-data", FIELD + END, "names no boundary"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_body_that_is_not_what_it_says_is_refused_with_the_cause(content_type, body, cause):
    with pytest.raises(MalformedError, match=cause):
        value_of(body, content_type)


def test_a_long_field_is_read_whole_in_little_memory():
    body = b"a=" + b"%C3%BC" * 200_000
    tracemalloc.start()
    try:
        assert value_of(body, FORM) == {"a": "ü" * 200_000}
        assert tracemalloc.get_traced_memory()[1] < 15 * len(body)
    finally:
        tracemalloc.stop()


async def test_a_form_with_a_file_reaches_the_job_and_can_be_sent_on(api, remote):
    key = uuid.uuid4()
    form = {"data": {"to": "Jürgen"}, "files": {"scan": ("März.pdf", b"%PDF\r\n\xff")}}
    await api(f"POST /events/{key}", None, 202, role="callback", **form)
    run = await api.launch(f"""
        nodes:
          wait: {{type: wait_for_event, key: "{key}"}}
          put: {{type: http_request, url: "{remote.url}", method: PUT,
                headers: {{Content-Type: multipart/form-data}}}}
        edges: [wait.value -> put.body]
    """)
    value = {"to": "Jürgen", "scan": file("application/pdf", 7, "März.pdf", base64="JVBERg0K/w==")}
    assert (await ends(run)).results["wait"]["value"] == value
    [call] = remote.calls
    assert value_of(call.body, call.headers["content-type"]) == value


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("GZIP", gzip.compress(b"value=done")),
        ("deflate", zlib.compress(b"value=done", wbits=-15)),
        ("deflate, gzip", gzip.compress(zlib.compress(b"value=done"))),
    ],
    ids=["gzip", "raw deflate", "both"],
)
async def test_a_callback_may_be_a_form_and_compressed(api, remote, encoding, body):
    wait = await api.resting(run := await api.launch(calling(remote)))
    headers = {"Content-Type": FORM, "Content-Encoding": encoding}
    await api(f"POST /interrupts/{wait['id']}/callback", body, role="callback", headers=headers)
    assert (await ends(run)).results["ask"]["response"] == "done"


async def test_the_limit_holds_after_decompression_and_damage_is_refused(api):
    async def refusal(body, encoding="gzip"):
        headers = {"Content-Encoding": encoding}
        return await api.refusal("POST /events/key", body, role="callback", headers=headers)

    assert (await refusal(gzip.compress(b"{}".ljust(MAX_VALUE_BODY_BYTES + 1))))[0] == 413
    assert await refusal(gzip.compress(b"some text")[:-4]) == (400, "MALFORMED")
    assert await refusal(b"\x0b\x02\x80hello\x03", "br") == (400, "MALFORMED")
