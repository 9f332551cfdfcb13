"""Choices that the command line shows. They need no TensorFlow."""

OVERLAP_METRICS = ("bleu", "chrf", "rouge", "rouge1", "rouge2")
ENCODER_METRICS = ("bertscore", "similarity", "frechet", "density", "coverage")
LANGUAGE_MODEL_METRICS = ("mauve", "output_perplexity")
VALIDATION_METRICS = (*OVERLAP_METRICS, *ENCODER_METRICS, *LANGUAGE_MODEL_METRICS)
# Those that compare each output with its own references.
PAIRED_METRICS = (*OVERLAP_METRICS, "bertscore", "similarity")
LOWER_IS_BETTER = ("frechet", "output_perplexity")
