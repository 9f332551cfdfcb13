"""The one Transformer, for new and pretrained models alike. An `Architecture` describes it."""
