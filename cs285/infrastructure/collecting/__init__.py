"""Stepping envs, in this process and in others. No TensorFlow here."""
