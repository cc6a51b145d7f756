"""Makes a translator from the summarizer as a user would: change the prompt, and delete lines."""

import re

from support.servers import ROOT

PROMPT = "Translate into French."
UNWANTED = [
    r'\A""".*?"""\n\n',
    r"^from flask_a2a.samples.*?\n",
    r"^model = for_summaries.*?\n",
    r"^    examples=\[\n.*?^    \],\n",
    r'^    """.*?\n',
    r"^    if not model.configured:\n.*?\n",
]


def write_translator(folder):
    source = (ROOT / "agents" / "summarizer_agent.py").read_text()
    edits = {r"^PROMPT = \(.*?^\)": f'PROMPT = "{PROMPT}"'} | dict.fromkeys(UNWANTED, "")
    for lines, replacement in edits.items():
        source, count = re.subn(lines, replacement, source, flags=re.M | re.S)
        assert count == 1, lines
    path = folder / "translator_agent.py"
    path.write_text(source)
    return path
