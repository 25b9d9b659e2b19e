"""Generators that call htslib and pgenlib. They run through `isolation.iter_in_subprocess`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cnvstat.array_types import IntArray
from cnvstat.data.sample_sets import SampleSets
from cnvstat.data.set_arrays import WORD_BITS, count_words

_TEXT_CHUNK_SIZE = 2**22

# A genotype code is first allele * ALLELE_BASE + second allele, or MISSING_CODE.
ALLELE_BASE = 256
MISSING_CODE = -1
# Indexed by the count of ALT alleles. A missing count is -9.
_BIALLELIC_CODES = np.array([0, 1, ALLELE_BASE + 1, *[MISSING_CODE] * 9], np.int64)

# The variant index, the genotype code and the samples of each genotype that is not reference.
GenotypeSets = tuple[IntArray, IntArray, SampleSets]


def iter_bcf_text(paths: Sequence[Path]) -> Iterator[bytes | None]:
    """Yield the VCF text of each BCF file in chunks, followed by None."""
    import cyvcf2

    for path in paths:
        # htslib never interprets an absolute path as a URL.
        reader = cyvcf2.VCF(str(path.resolve()))
        chunk = bytearray(reader.raw_header.encode())
        for record in reader:
            chunk += str(record).encode()
            if len(chunk) > _TEXT_CHUNK_SIZE:
                yield bytes(chunk)
                chunk.clear()
        reader.close()
        yield bytes(chunk)
        yield None


def iter_pgen_genotypes(
    path: Path,
    sample_count: int,
    allele_counts: NDArray[np.uint32],
    reference_alleles: NDArray[np.int8],
    blocks: Sequence[NDArray[np.uint32]],
) -> Iterator[GenotypeSets]:
    """Yield the genotypes of each block of variant indices of a .pgen or .bed file.

    `allele_counts` and `reference_alleles` (0, or 1 if the alleles are swapped) have an element
    for every variant of the file.
    """
    import pgenlib

    offsets = np.concatenate([[0], np.cumsum(allele_counts)]).astype(np.uintp)
    reader = pgenlib.PgenReader(
        bytes(path),
        raw_sample_ct=sample_count,
        variant_ct=allele_counts.size,
        allele_idx_offsets=offsets if allele_counts.max() > 2 else None,
    )
    counts, alleles = np.empty(sample_count, np.int8), np.empty(2 * sample_count, np.int32)
    for block in blocks:
        builder = _GenotypeSetBuilder(sample_count)
        details = block.tolist(), allele_counts[block].tolist(), reference_alleles[block].tolist()
        for variant, allele_count, reference in zip(*details, strict=True):
            if allele_count > 2:
                reader.read_alleles(variant, alleles)
                codes = np.maximum(alleles[::2] * ALLELE_BASE + alleles[1::2], MISSING_CODE)
                samples = np.flatnonzero(codes)
                builder.add_list(variant, samples, codes[samples])
            elif reader.has_sparse(variant, 1 - reference):
                samples, values = reader.read_sparse8(variant, 1 - reference)
                builder.add_list(variant, samples, _BIALLELIC_CODES[values])
            else:
                reader.read(variant, counts, 1 - reference)
                for value in 1, 2, -9:
                    builder.add_mask(variant, _BIALLELIC_CODES[value], counts == value)
        yield builder.build_sets()


class _GenotypeSetBuilder:
    """Collects the samples that have each genotype code at each variant."""

    def __init__(self, sample_count: int) -> None:
        self._sample_count = sample_count
        self._word_count = count_words(sample_count)
        self._variants = [0]
        self._samples: list[NDArray[np.integer]] = [np.empty(0, np.uint32)]
        self._codes: list[NDArray[np.integer]] = [np.empty(0, np.int64)]
        self._bitmap_labels: list[tuple[int, int, int]] = []
        self._bitmaps = bytearray()

    def add_list(
        self, variant: int, samples: NDArray[np.integer], codes: NDArray[np.integer]
    ) -> None:
        self._variants.append(variant)
        self._samples.append(samples)
        self._codes.append(codes)

    def add_mask(self, variant: int, code: int, mask: NDArray[np.bool_]) -> None:
        if (size := int(np.count_nonzero(mask))) > 2 * self._word_count:
            self._bitmap_labels.append((variant, code, size))
            bitmap = np.packbits(mask, bitorder="little").tobytes()
            self._bitmaps += bitmap.ljust(self._word_count * WORD_BITS // 8, bytes(1))
        elif size:
            self.add_list(variant, np.flatnonzero(mask), np.full(size, code))

    def build_sets(self) -> GenotypeSets:
        variants = np.repeat(self._variants, [samples.size for samples in self._samples])
        samples, codes = np.concatenate(self._samples), np.concatenate(self._codes)
        if samples.max(initial=0) >= self._sample_count:
            raise ValueError("a sample index is out of range")
        keys = variants * 2 * ALLELE_BASE**2 + codes
        order = np.argsort(keys, kind="stable")
        first = order[starts := np.flatnonzero(np.diff(keys[order], prepend=-2))]
        sizes = np.diff(starts, append=order.size)
        labels = np.array(self._bitmap_labels, np.int64).reshape(-1, 3)
        bitmaps = np.frombuffer(self._bitmaps, np.uint64).reshape(-1, self._word_count)
        parts = (
            SampleSets.from_lists(self._sample_count, sizes, samples[order]),
            SampleSets.from_bitmaps(self._sample_count, labels[:, 2], bitmaps),
        )
        return (
            np.append(variants[first], labels[:, 0]),
            np.append(codes[first], labels[:, 1]),
            SampleSets.concat_sets(parts),
        )
