"""Tables, explanations and exports made from a plan."""
