"""The work of the bundled agents, kept apart so that each agent's file shows only A2A.

Nothing else in the package imports these modules. A copied agent may keep calling them.
"""
