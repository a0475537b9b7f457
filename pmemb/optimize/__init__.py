"""Finding a mode: the compiled objective, its solvers, and fold-in."""
