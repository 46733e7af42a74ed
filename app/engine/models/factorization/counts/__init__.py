"""Negative binomial factorization with a gamma process prior (Zhou and Carin 2015).

For observation i with total Lᵢ, feature j and factor k:

    xᵢⱼ ~ NegativeBinomial(mean μᵢⱼ = Σₖ θᵢₖ φₖⱼ, variance (1 + c) μᵢⱼ + μᵢⱼ² / r)
    θᵢₖ ~ Gamma(aₖ, rate A / Lᵢ),  A = Σₖ aₖ,  the aₖ being the atoms of a gamma process
    φₖⱼ ~ Gamma(½, rate ½ / bⱼ), normalized to sum to 1 over j; bⱼ grows with the abundance of feature j

Inference is mean-field variational, on the Poisson likelihood in which entry (i, j) has the weight
vᵢⱼ = μᵢⱼ / Var xᵢⱼ. That is the quasi-likelihood of this variance function.
"""
