"""Serving the pages: the app, its routes and its guard."""
