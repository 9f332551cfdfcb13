"""Files of older formats, turned into today's as they are opened.

No other code knows that a format was ever different.
"""
