"""Calls a language model from a skill, on any server that has OpenAI's chat completions API."""

from .faults import Overflow
from .mcp import MCPServer
from .model import Model

__all__ = ["MCPServer", "Model", "Overflow"]
