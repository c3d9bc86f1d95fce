"""Strategies of the user's own: a priority, a function, or one that a package has installed."""
