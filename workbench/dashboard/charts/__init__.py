"""Pure figure builders: a scene goes in, and a plotly figure comes out."""
