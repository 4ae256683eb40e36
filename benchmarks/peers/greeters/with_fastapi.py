"""The trivial capability in FastAPI."""

from fastapi import FastAPI
from pydantic import BaseModel


class GreetInput(BaseModel):
    name: str
    times: int = 1


class Greeting(BaseModel):
    text: str


def app():
    api = FastAPI()

    @api.get("/greet")
    async def greet(name: str, times: int = 1) -> Greeting:
        return Greeting(text=f"Hello, {name}! " * times)

    @api.post("/greet")
    async def greet_posted(request: GreetInput) -> Greeting:
        return Greeting(text=f"Hello, {request.name}! " * request.times)

    return api
