import keras


def kernel_initializer(gain: float = 1.0) -> keras.initializers.Initializer:
    """Return an initializer under which a matrix scales its input by about `gain`."""
    return keras.initializers.VarianceScaling(gain**2, "fan_in", "uniform")


def projection(inputs: int, outputs: int, name: str, *, gain: float = 1.0) -> keras.layers.Dense:
    """Return a built dense layer with no bias."""
    initializer = kernel_initializer(gain)
    layer = keras.layers.Dense(outputs, use_bias=False, kernel_initializer=initializer, name=name)
    layer.build((None, inputs))
    return layer
