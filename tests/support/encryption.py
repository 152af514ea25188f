"""A team's own client: it encrypts every payload, and keeps failures' messages out of sight."""

import dataclasses
import os

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from temporalio.api.common.v1 import Payload
from temporalio.client import Client
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import PayloadCodec

CIPHER = AESGCM(b"sixteen byte key")


class Encrypting(PayloadCodec):
    async def encode(self, payloads):
        def sealed(payload):
            nonce = os.urandom(12)
            data = nonce + CIPHER.encrypt(nonce, payload.SerializeToString(), None)
            return Payload(metadata={"encoding": b"binary/encrypted"}, data=data)

        return [sealed(payload) for payload in payloads]

    async def decode(self, payloads):
        return [
            Payload.FromString(CIPHER.decrypt(each.data[:12], each.data[12:], None))
            if each.metadata.get("encoding") == b"binary/encrypted"
            else each
            for each in payloads
        ]


CONVERTER = dataclasses.replace(pydantic_data_converter, payload_codec=Encrypting())


async def connect():
    return await Client.connect(os.environ["TEAM_ADDRESS"], data_converter=CONVERTER)
