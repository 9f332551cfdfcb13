"""Constants that the commands read without loading TensorFlow."""

EXPORT_FORMATS = ("savedmodel", "transformers")
