"""The kernel beta process (Ren, Wang, Dunson and Carin 2011): its marks, and expectations over them.

Atom i has a weight πᵢ, a centre x*ᵢ ~ H and a decay ψᵢ ~ Q. Its weight at the covariate x is πᵢ Kₓᵢ, where
Kₓᵢ = K(x, x*ᵢ, ψᵢ). The *separation* of two points is d^power, the function of their distance d that ψ multiplies.
"""
