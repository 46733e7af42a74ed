"""Hill numbers of several groups, standardized to equal coverage or size (Chao and Jost 2012; Chao et al. 2014)."""
