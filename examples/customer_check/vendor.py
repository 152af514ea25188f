"""Plays the vendor. It takes orders and withdrawals, and leaves its webhook for you to send."""

from typing import Annotated

import uvicorn
from fastapi import Body, FastAPI, Header

app = FastAPI()
checks: dict[str, str] = {}


@app.post("/checks", status_code=201)
async def order(idempotency_key: Annotated[str, Header()]) -> dict[str, str]:
    """A job that runs again sends the same key, and so orders no second check."""
    return {"id": checks.setdefault(idempotency_key, f"chk-{len(checks) + 1}")}


@app.post("/withdrawals")
async def withdraw(id: Annotated[str, Body(embed=True)]) -> dict[str, str]:
    return {"withdrawn": id}


if __name__ == "__main__":
    uvicorn.run(app, port=9000)
