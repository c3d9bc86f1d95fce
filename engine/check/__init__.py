"""The independent checker. It shares no lifetime or alias code with lowering."""
