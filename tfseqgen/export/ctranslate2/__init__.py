"""Export to CTranslate2, which runs a Transformer on a CPU without TensorFlow."""
