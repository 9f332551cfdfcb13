"""Constants that the commands read without loading TensorFlow."""

EXPORT_FORMATS = ("savedmodel", "transformers", "ctranslate2", "gguf", "adapters")
QUANTIZATIONS = ("float32", "float16", "int8")
# The types that a format's weights can have, the default first.
QUANTIZATIONS_OF = {"ctranslate2": ("float32", "int8"), "gguf": ("float16", "int8", "float32")}

CTRANSLATE2_FORMAT_VERSION = 2
# The library's own rules, of which a CTranslate2 folder has copies for its script.
SCRIPT_MODULES = {
    "sentences": "tfseqgen.data.sentences",
    "messages": "tfseqgen.data.messages",
    "chat_template": "tfseqgen.pretrained.chat_template",
}
