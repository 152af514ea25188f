import asyncio
import gzip
import tracemalloc
import zlib

import pytest

from flowdrop_temporal import NodeError

CHUNKED = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"


@pytest.fixture
def fetch(guarded, remote):
    async def fetch(body, headers=None, limit=1000):
        async def handler(call):
            call.reply(body=body, headers=headers)

        remote.on("/", handler)
        return await guarded(remote.host).send("GET", remote.url, max_bytes=limit)

    return fetch


def endless(head, piece, pause=0.0):
    async def handler(call):
        call.writer.write(head)
        while True:
            call.writer.write(piece)
            await call.writer.drain()
            await asyncio.sleep(pause)

    return handler


async def test_a_reply_may_be_as_large_as_the_limit(fetch):
    assert len((await fetch(b"x" * 1000)).text) == 1000
    with pytest.raises(NodeError, match="over the limit of 1,000") as caught:
        await fetch(b"x" * 1001)
    assert (caught.value.code, caught.value.retryable) == ("reply_too_large", False)


async def test_an_endless_reply_is_cut_off_or_left_unread(guarded, remote):
    remote.on("/", endless(CHUNKED, b"1000\r\n" + b"x" * 0x1000 + b"\r\n"))
    client = guarded(remote.host)
    with pytest.raises(NodeError, match="over the limit"):
        await client.send("GET", remote.url, max_bytes=100_000)
    assert (await client.send("GET", remote.url, max_bytes=None)).text == ""


@pytest.mark.parametrize(
    ("head", "piece"),
    [
        (CHUNKED, b"1\r\nx\r\n"),
        (b"HTTP/1.1 200 OK\r\nx: ", b"x"),
        (b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
    ],
    ids=["body", "header", "interim replies"],
)
async def test_the_timeout_covers_a_remote_that_drips(guarded, remote, head, piece):
    remote.on("/", endless(head, piece, pause=0.01))
    with pytest.raises(NodeError, match=r"no whole reply within 0\.2 s") as caught:
        await guarded(remote.host).send("GET", remote.url, timeout=0.2, max_bytes=10**6)
    assert (caught.value.code, caught.value.retryable) == ("timeout", True)


async def test_a_compression_bomb_is_never_held_whole(guarded, remote):
    bomb = gzip.compress(bytes(50_000_000))

    async def handler(call):
        call.reply(body=bomb, headers={"content-encoding": "gzip"})

    remote.on("/bomb", handler)
    await (client := guarded(remote.host)).send("GET", remote.url)
    tracemalloc.start()
    try:
        with pytest.raises(NodeError, match="over the limit"):
            await client.send("GET", f"{remote.url}/bomb", max_bytes=1_000_000)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("encoding", "body", "text"),
    [
        ("gzip", gzip.compress(b"hello"), "hello"),
        ("X-GZip", gzip.compress(b"hello"), "hello"),
        ("gzip", gzip.compress(b"hel") + gzip.compress(b"lo"), "hello"),
        ("deflate", zlib.compress(b"hello"), "hello"),
        ("deflate", zlib.compress(b"hello", wbits=-15), "hello"),
        ("gzip", b"", ""),
        ("utf-8", b"hello", "hello"),  # a common mistake of servers
    ],
    ids=["gzip", "x-gzip", "two members", "deflate", "raw deflate", "empty", "no compression"],
)
async def test_a_compressed_reply_is_inflated(fetch, encoding, body, text):
    assert (await fetch(body, {"content-encoding": encoding})).text == text


@pytest.mark.parametrize(
    ("encoding", "body"),
    [("gzip", b"hello"), ("gzip", gzip.compress(b"hello")[:-10]), ("br", b"\x0b\x02\x80hello\x03")],
    ids=["corrupt", "cut short", "unknown"],
)
async def test_a_reply_that_cannot_be_inflated_fails(fetch, encoding, body):
    with pytest.raises(NodeError, match=encoding):
        await fetch(body, {"content-encoding": encoding})
