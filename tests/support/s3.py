"""A real S3 server on loopback."""

import asyncio
import subprocess
from contextlib import asynccontextmanager

from flowdrop_temporal.devserver.embedded import free_ports
from flowdrop_temporal.devserver.programs import find
from flowdrop_temporal.devserver.supervisor import tethered
from tests.support.runs import eventually


@asynccontextmanager
async def s3_server(folder, monkeypatch):
    """Yields a client of it. It has the bucket `blobs`."""
    import boto3  # here, as .ci/lowest runs some tests without the extra `s3`
    from botocore.exceptions import BotoCoreError, ClientError

    weed = await find("weed", "seaweedfs", "4", print)
    services = ("master", "volume", "filer", "s3")
    names = [f"{service}.port{grpc}" for service in services for grpc in ("", ".grpc")]
    ports = dict(zip(names, free_ports(*[0] * len(names)), strict=True))
    options = ["-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}", "-volume.max=20"]
    options += ["-master.volumeSizeLimitMB=100", "-master.telemetry=false", "-master.raftHashicorp"]
    options += ["-s3.port.iceberg=0", "-volume.preStopSeconds=0", "-volume.minFreeSpace=0"]
    for name, value in {
        "ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    command = [str(weed), "server", *options, *(f"-{name}={port}" for name, port in ports.items())]
    server = tethered(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    s3 = boto3.client("s3")

    def is_up():
        try:
            if not s3.list_buckets().get("Buckets"):
                s3.create_bucket(Bucket="blobs")
            return s3.put_object(Bucket="blobs", Key="probe", Body=b"1")
        except (BotoCoreError, ClientError):
            return None

    try:
        await eventually(lambda: asyncio.to_thread(is_up))
        yield s3
    finally:
        server.stdin.close()
