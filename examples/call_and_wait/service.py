"""A slow service: it accepts a job at once, and calls back when the job is done."""

import asyncio

import httpx
import uvicorn
from fastapi import BackgroundTasks, FastAPI
from pydantic import BaseModel

app = FastAPI()


class Job(BaseModel):
    payload: str
    interrupt_id: str
    callback_url: str


@app.post("/jobs", status_code=202)
async def accept(job: Job, background: BackgroundTasks) -> None:
    background.add_task(render, job)


async def render(job: Job) -> None:
    await asyncio.sleep(1)  # or a week: no worker is kept busy meanwhile
    document = {"file": f"{job.payload}.pdf", "pages": len(job.payload)}
    async with httpx.AsyncClient() as http:
        reply = await http.post(job.callback_url, json={"value": document})
    reply.raise_for_status()


if __name__ == "__main__":
    uvicorn.run(app, port=9000)
