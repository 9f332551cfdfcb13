import keras


def masked_lstm(
    width: int, *, both_ways: bool = False, return_state: bool = False
) -> keras.layers.Layer:
    """Return a built LSTM from [batch, time, width] to the same shape."""
    units = width // 2 if both_ways else width
    # cuDNN has no second derivatives, which a gradient penalty needs.
    layer = keras.layers.LSTM(
        units, return_sequences=True, return_state=return_state, use_cudnn=False
    )
    parts = [layer, layer.cell]
    if both_ways:
        layer = keras.layers.Bidirectional(layer)
        parts = [layer, layer.forward_layer, layer.backward_layer]
    for part in parts:  # Keras's LSTMs obey a mask, yet warn that they do not.
        part.supports_masking = True
    layer.build((None, None, width))
    return layer
