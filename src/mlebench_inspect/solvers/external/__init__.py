"""The solver for an agent that is a program of its own."""
