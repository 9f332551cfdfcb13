def short(samples):
    return [-len(text) for text in samples.outputs]
