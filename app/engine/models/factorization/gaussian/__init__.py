"""Sparse Gaussian factor analysis with a beta process prior (Paisley and Carin 2009; Ren et al. 2011).

For standardized feature j of observation i, and K factors:

    xᵢⱼ ~ Normal(mⱼ + Σₖ zᵢₖ sᵢₖ dₖⱼ, 1 / τⱼ)
    zᵢₖ ~ Bernoulli(πₖ),  πₖ ~ Beta(γ / K, 1),  the finite approximation of a beta process of mass γ
    sᵢₖ ~ Normal(μₖ, vₖ),  dₖⱼ ~ Normal(0, 1 / features)

With covariates tᵢ, zᵢₖ ~ Bernoulli(πₖ exp(−ψₖ |tᵢ − cₖ|²)), which is the kernel beta process.
"""
