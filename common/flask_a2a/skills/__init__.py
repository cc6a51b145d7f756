"""All that a skill can be and do beyond the core: files, history, typed fields and `async def`."""
