"""The carriers of each allele of a VCF, as packed bits."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from app.core.arrays import Array, Floats, Ints
from app.core.chunks import iterate_chunks
from app.core.errors import LimitExceededError
from app.readers.limits import MAX_PRESENCES, MIB
from app.readers.survey.presences import Presences

_CHUNK_CELL_COUNT = 4 * MIB


@dataclass(frozen=True)
class VariantCalls:
    """The alternate alleles that some sample carries.

    Attributes:
        carriers: One row for each allele, with one bit for each sample, packed by `numpy.packbits`.
        totals: Each allele's number of copies in all the samples.
    """

    names: list[str]
    labels: list[str]
    carriers: Array
    totals: Floats
    source: dict[str, Any]

    @property
    def observation_count(self) -> int:
        """The number of samples."""
        return len(self.names)

    @property
    def incidences(self) -> Ints:
        """Each allele's number of carriers."""
        return np.asarray(np.bitwise_count(self.carriers).sum(axis=1, dtype=np.int64))

    def count_features_by_observation(self, class_indicators: csr_array) -> csr_array:
        """Count the alleles of each class that each sample carries. `class_indicators` has shape (alleles, classes)."""
        counts = np.zeros((class_indicators.shape[1], self.observation_count), np.int64)
        for class_index, class_counts in enumerate(counts):
            for indicators in self._iterate_indicators(self.carriers[class_indicators.indices == class_index]):
                class_counts += indicators.sum(axis=0, dtype=np.int32)
        return csr_array(counts.T)

    def to_presences(self) -> Presences:
        """Expand the bits to a sparse matrix of ones."""
        if self.incidences.sum() > MAX_PRESENCES:
            detail = f"The limit is {MAX_PRESENCES:,} pairs of a sample and an allele. Select fewer sites with where."
            raise LimitExceededError("/file", detail)
        chunks = [csr_array(indicators) for indicators in self._iterate_indicators(self.carriers)]
        matrix = vstack([csr_array((0, self.observation_count), dtype=np.uint8), *chunks]).T.tocsr().astype(float)
        return Presences(self.observation_count, self.labels, self.incidences, None, self.source, matrix, self.names)

    def _iterate_indicators(self, carriers: Array) -> Iterator[Array]:
        for chunk in iterate_chunks(len(carriers), _CHUNK_CELL_COUNT / self.observation_count):
            yield np.unpackbits(carriers[chunk], axis=1, count=self.observation_count)
