"""Critics: how an agent estimates returns."""
