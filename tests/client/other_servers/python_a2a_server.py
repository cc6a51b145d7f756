"""Shouts, on python-a2a. Argument: PORT"""

import sys

from python_a2a import A2AServer, Message, MessageRole, TextContent, run_server

port = int(sys.argv[1])


class Shout(A2AServer):
    def handle_message(self, message):
        answer = TextContent(text=f"<{message.content.text.upper()}>")
        return Message(content=answer, role=MessageRole.AGENT)


run_server(Shout(url=f"http://127.0.0.1:{port}"), host="127.0.0.1", port=port)
