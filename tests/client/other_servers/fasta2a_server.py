"""Shouts, on fasta2a. The answer is stored and never streamed. Argument: PORT"""

import asyncio
import sys
from contextlib import asynccontextmanager

import uvicorn
from fasta2a import FastA2A, Worker
from fasta2a.broker import InMemoryBroker
from fasta2a.storage import InMemoryStorage

port = int(sys.argv[1])
storage, broker = InMemoryStorage(), InMemoryBroker()


class Shout(Worker):
    async def run_task(self, params):
        await asyncio.sleep(0.2)
        artifacts = self.build_artifacts(params["message"]["parts"][0]["text"])
        await storage.update_task(params["id"], state="completed", new_artifacts=artifacts)

    def build_artifacts(self, result):
        return [{"artifact_id": "answer", "parts": [{"text": f"<{result.upper()}>"}]}]

    async def cancel_task(self, params):
        raise NotImplementedError

    def build_message_history(self, history):
        return history


@asynccontextmanager
async def lifespan(app):
    async with app.task_manager, Shout(storage=storage, broker=broker).run():
        yield


url = f"http://127.0.0.1:{port}"
uvicorn.run(FastA2A(storage=storage, broker=broker, url=url, lifespan=lifespan), port=port)
