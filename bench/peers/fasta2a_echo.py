"""An echo agent on fasta2a, in memory."""

from contextlib import asynccontextmanager

from fasta2a import FastA2A, Worker
from fasta2a.broker import InMemoryBroker
from fasta2a.storage import InMemoryStorage


class Echo(Worker):
    async def run_task(self, params):
        artifacts = self.build_artifacts(f"Echo: {params['message']['parts'][0]['text']}")
        await self.storage.update_task(params["id"], "completed", new_artifacts=artifacts)

    async def cancel_task(self, params):
        await self.storage.update_task(params["id"], "canceled")

    def build_message_history(self, history):
        return history

    def build_artifacts(self, result):
        return [{"artifact_id": "answer", "parts": [{"text": result}]}]


@asynccontextmanager
async def lifespan(app):
    async with app.task_manager, Echo(broker, storage).run():
        yield


broker, storage = InMemoryBroker(), InMemoryStorage()
app = FastA2A(storage=storage, broker=broker, lifespan=lifespan)
