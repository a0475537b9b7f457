"""The parts that every error bar is made of: see docs/architecture.md."""
