"""An agent on the open web: the guard, every route, helpful refusals, the whole card and health."""
