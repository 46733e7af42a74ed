"""The masses of regions under the untruncated process: samplers, and their distribution functions."""
