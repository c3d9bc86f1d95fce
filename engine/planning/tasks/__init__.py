"""A model under given options, lowered and ready for any strategy."""
