"""One Transformer with the settings that tell the pretrained families apart."""
