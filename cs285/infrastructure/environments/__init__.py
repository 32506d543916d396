"""Making envs, and reading their spaces. No TensorFlow here."""
