"""Grids of settings by seeds: reading them, running them, and reporting on them."""
