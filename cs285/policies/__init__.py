"""Policies: how an agent chooses actions."""
