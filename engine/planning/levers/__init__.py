"""Planning with the levers: another order, working in place, and pools."""
