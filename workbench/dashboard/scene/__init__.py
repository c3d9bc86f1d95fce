"""The current plan as one tab sees it: filtered, zoomed, coloured and named."""
