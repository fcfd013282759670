"""How well a model knows a competition's texts."""
