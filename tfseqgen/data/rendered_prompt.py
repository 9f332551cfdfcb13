class RenderedPrompt(str):
    """A conversation as its chat template spells it, with every special token that it needs."""
