"""Constants that the commands read without loading TensorFlow."""

EXPORT_FORMATS = ("savedmodel", "transformers", "ctranslate2")
QUANTIZATIONS = ("float32", "int8")
