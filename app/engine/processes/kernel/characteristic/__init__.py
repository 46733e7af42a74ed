"""The characteristic function E[exp(i Σₓ uₓ Bₓ)] of a kernel beta process.

Given its marks, an atom contributes the plain process's function of the scalar argument t = ⟨u, K⟩ = Σₓ uₓ Kₓ. Those
functions are tabulated once, and then averaged over the marks.
"""
