import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from bayesdir.special.metric import Metric


@pytest.mark.parametrize("signs", [[], [-1.0], [1.0, -1.0, -1.0]])
def test_every_operation_matches_the_dense_matrix_of_two_blocks(signs):
    rng, signs = np.random.default_rng(0), np.array(signs)
    diagonal, vectors = rng.uniform(2, 5, (2, 4)), 0.4 * rng.normal(size=(2, len(signs), 4))
    dense = np.diag(diagonal.ravel()) + block_diag(*(vectors.mT * signs @ vectors))
    metric = Metric(diagonal, vectors, signs)

    def matrix(operation):
        return np.array([operation(unit) for unit in np.eye(8)]).T

    root = matrix(metric.standardize).T
    assert_allclose(root @ root.T, dense, atol=1e-12)
    assert_allclose(matrix(metric.whiten), np.linalg.inv(root), atol=1e-12)
    assert_allclose(matrix(metric.colour), np.linalg.inv(root.T), atol=1e-12)
    assert_allclose(metric.log_determinant(1), np.linalg.slogdet(dense)[1])
    assert_allclose(metric.log_determinant(2)[0], np.linalg.slogdet(dense[:4, :4])[1])


def test_negative_curvature_is_mirrored():
    metric = Metric(np.ones((1, 2)), np.array([[[2.0, 0.0]]]), np.array([-1.0]))
    assert_allclose(metric.colour(metric.whiten(np.ones((1, 2)))), [[1 / 3, 1]])


def test_edges_make_it_block_diagonal():
    rng, signs = np.random.default_rng(1), np.array([1.0, -1.0])
    diagonal, vectors = 5 + rng.random((1, 6)), rng.random((1, 2, 6))
    expected = np.diag(diagonal[0])
    for piece in (slice(0, 2), slice(2, 5)):
        expected[piece, piece] += (vectors[0, :, piece].T * signs) @ vectors[0, :, piece]
    metric = Metric(diagonal, vectors, signs, np.array([0, 2, 5]))
    root = np.array([metric.standardize(unit[None])[0] for unit in np.eye(6)])
    np.testing.assert_allclose(root @ root.T, expected, atol=1e-12)
    np.testing.assert_allclose(metric.log_determinant(1), np.linalg.slogdet(expected)[1])
