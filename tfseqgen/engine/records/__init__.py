"""How a model was made. Only `fits` needs TensorFlow."""
