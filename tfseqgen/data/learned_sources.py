"""A model's memory of which sources it has learned, so that it is never judged on them."""

import base64
import dataclasses
import hashlib
import unicodedata
import zlib
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

# Only a source whose hash lies in this lowest share of the range is ever held out.
HOLDABLE_SHARE = 0.2
_HASH_RANGE = 2.0**64
# One unseen source in this many passes for learned. That is harmless, as it is then trained on,
# and it keeps a filter from proving that any one text was in the data.
_BITS_PER_SOURCE = 16


def source_hashes(sources: Iterable[str]) -> np.ndarray:
    """Return a 64-bit hash of each source, which ignores letter case and spacing."""
    keys = (" ".join(unicodedata.normalize("NFKC", x).casefold().split()) for x in sources)
    digests = (hashlib.blake2b(x.encode(errors="replace"), digest_size=8).digest() for x in keys)
    return np.fromiter(map(int.from_bytes, digests), np.uint64)


def positions_of(hashes: np.ndarray) -> np.ndarray:
    """Return where each hash lies in the range of all hashes, from 0 to 1."""
    return hashes / _HASH_RANGE


@dataclasses.dataclass(frozen=True)
class LearnedSources:
    """The sources that a model has learned, among those that could be held out. It holds no text.

    Attributes:
        by_position: whether the model's first held-out lines were chosen by their position in the
            corpus, and not by a hash. Nothing else is known of what it learned then.
        filters: a Bloom filter with one hash function for each corpus, compressed and in Base64.
    """

    by_position: bool = False
    filters: tuple[str, ...] = dataclasses.field(default=(), repr=False)

    def with_sources(self, sources: Iterable[str]) -> Self:
        """Return a record that holds these sources too."""
        hashes = np.unique(source_hashes(sources))
        if not self.by_position:
            hashes = hashes[positions_of(hashes) < HOLDABLE_SHARE]
        hashes = hashes[~self.may_hold(hashes)]
        if not hashes.size:
            return self
        # Later filters are sparser, since the false positives of all add up.
        bits = np.zeros(_BITS_PER_SOURCE * len(hashes) * (len(self.filters) + 1), bool)
        bits[hashes % np.uint64(len(bits))] = True
        packed = base64.b64encode(zlib.compress(np.packbits(bits).tobytes())).decode()
        return dataclasses.replace(self, filters=(*self.filters, packed))

    def may_hold(self, hashes: np.ndarray) -> np.ndarray:
        """Return a mask that is true for each of `source_hashes` that was recorded."""
        is_recorded = np.zeros(len(hashes), bool)
        for packed in self.filters:
            bits = np.unpackbits(np.frombuffer(zlib.decompress(base64.b64decode(packed)), np.uint8))
            is_recorded |= bits[hashes % np.uint64(len(bits))].astype(bool)
        return is_recorded

    def to_dict(self) -> dict[str, Any]:
        return {"by_position": self.by_position, "filters": list(self.filters)}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return cls(fields["by_position"], tuple(fields["filters"]))
