"""The life of a task: accepting it, running it, storing it and following it. No Flask."""
