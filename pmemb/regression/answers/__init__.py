"""The answers: levels, curves, contrasts and rankings."""
