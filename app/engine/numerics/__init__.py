"""Special functions, quadrature, root finding, optimization, quasi-Monte Carlo and random variates."""
