"""Reading logs back, and drawing and filming. No TensorFlow here."""
