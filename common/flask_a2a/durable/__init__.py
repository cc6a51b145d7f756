"""The core's log in SQL, and what it takes to share one between processes that may die.

Read it in this order: appends, store, turn, runner, node, tasks, recovery.
"""
