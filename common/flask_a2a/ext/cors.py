"""Lets the pages of the sites in A2A_CORS_ORIGINS read the agent's replies."""

from functools import partial

from flask import Blueprint, Flask, Response, request

from ..settings import Settings


def install(guarded: Flask | Blueprint, settings: Settings) -> None:
    guarded.after_request(partial(_add_headers, settings.cors_origins))


def _add_headers(origins: tuple[str, ...], response: Response) -> Response:
    response.vary.add("Origin")
    origin = request.headers.get("Origin", "").lower()
    if origin in origins:
        response.headers["Access-Control-Allow-Origin"] = origin
        for allowed, asked in (("Methods", "Method"), ("Headers", "Headers")):
            if value := request.headers.get(f"Access-Control-Request-{asked}"):
                response.headers[f"Access-Control-Allow-{allowed}"] = value
        response.headers["Access-Control-Expose-Headers"] = "A2A-Extensions, Retry-After"
    return response
