"""How meaning varies over documents: groups and their contrasts."""
