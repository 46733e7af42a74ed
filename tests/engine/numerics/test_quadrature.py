import numpy as np
import pytest

from app.engine.numerics.quadrature import QuadratureRule, compress_to_gauss_rules, compute_gauss_rules


def test_gauss_rules_match_the_moments_of_measures_of_unequal_size():
    rng = np.random.default_rng(1)
    sizes, order = np.array([7, 900, 12, 40]), 6
    measures = [(np.sort(rng.gamma(2, size=size)), rng.exponential(size=size)) for size in sizes]
    rules = compute_gauss_rules(QuadratureRule(*np.hstack(measures)), sizes, order)
    powers = np.arange(2 * order)[:, None]
    for (nodes, weights), gauss_nodes, gauss_weights in zip(measures, *rules, strict=True):
        assert gauss_nodes**powers @ gauss_weights == pytest.approx(nodes**powers @ weights, rel=1e-11)


def test_the_gauss_rule_of_a_finer_legendre_rule_is_the_legendre_rule():
    fine_rule = QuadratureRule(*np.polynomial.legendre.leggauss(50))
    nodes, weights = compute_gauss_rules(fine_rule, np.array([50]), 20)
    assert np.vstack([nodes, weights]) == pytest.approx(np.array(np.polynomial.legendre.leggauss(20)), abs=1e-13)


def test_compression_keeps_short_segments_and_handles_repeated_nodes():
    rule = QuadratureRule(np.array([0.0, 1, 2, 2, 2, 5, 5, 7, 7, 7, 7]), np.ones(11))
    nodes, weights = compress_to_gauss_rules(rule, np.array([2, 7]), 3)
    assert nodes == pytest.approx([0, 1, 2, 5, 7])
    assert weights == pytest.approx([1, 1, 3, 2, 4])
