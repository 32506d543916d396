"""This process: its console, its signals and its random numbers."""
