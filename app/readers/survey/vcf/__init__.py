"""Variant Call Format 4: samples are observations, and each alternate allele is a feature.

The file is streamed in blocks and reduced to one bit per allele and sample, so the text is never held in memory.
"""

from app.readers.survey.vcf.calls import VariantCalls
from app.readers.survey.vcf.reader import read_variant_calls
from app.readers.survey.vcf.sites import open_vcf

__all__ = ["VariantCalls", "open_vcf", "read_variant_calls"]
