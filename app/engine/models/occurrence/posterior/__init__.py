"""The posterior of a kernel beta process, by quadrature over each atom's weight, center and decay.

Observation n contains an atom with probability pₙ = π K(xₙ; x*, ψ), and atoms have intensity ν(dπ) H(dx*) Q(dψ)
(Ren, Wang, Dunson and Carin 2011). The pair (x*, ψ) is the atom's mark.

Arrays with a `rows` axis have one row per feature, and a last row for the atoms that no observation contains.
The axes of a mark are numbered with the coordinates of the center first and the decay last.
"""
