"""Our settings of sacreBLEU."""

# sacreBLEU's others download a model or need further packages.
BLEU_TOKENIZERS = ("13a", "none", "intl", "zh", "char")
