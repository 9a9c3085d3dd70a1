"""Itakura-Saito non-negative matrix factorisation (Févotte, Bertin and Durrieu, 2009) on a tile of bins.

Source n has variance λ[n, t] = Σ_k bases[n, k] activations[n, k, t]. Bases are lanes, one value per bin;
activations are plain numbers, common to all bins. The cost's gradient with respect to λ is
`down` - `up`, and each factor is multiplied by a power of its share of `up` over its share of `down`.
"""

import numpy as np

from bssworkbench._jit.simd import VectorArray, maximum, sqrt, subroutine

FLOOR = 1e-8  # of every factor: a multiplicative update never leaves zero


@subroutine
def variances(bases: VectorArray, activations: np.ndarray, result: VectorArray) -> None:
    for n in range(len(bases)):
        combine(bases[n], activations[n], result[n])


@subroutine
def combine(factors: VectorArray, rows: VectorArray, result: VectorArray) -> None:
    """result = Σ_k factors[k] rows[k], two rows at a time to halve the stores."""
    n_first = 2 - len(rows) % 2
    a, b = factors[0], factors[n_first - 1] * np.float32(n_first - 1)
    for t in range(len(result)):
        result[t] = a * rows[0, t] + b * rows[n_first - 1, t]
    for k in range(n_first, len(rows), 2):
        a, b, row_a, row_b = factors[k], factors[k + 1], rows[k], rows[k + 1]
        for t in range(len(result)):
            result[t] += a * row_a[t] + b * row_b[t]


@subroutine
def output_variances(
    bases: VectorArray, activations: np.ndarray, gains: np.ndarray, sources: VectorArray, outputs: VectorArray
) -> None:
    """The sources' variances, and those of outputs that each hear source n with gains[n, m]."""
    variances(bases, activations, sources)
    for m in range(len(outputs)):
        combine(gains[:, m], sources, outputs[m])


@subroutine
def invert(model: VectorArray, result: VectorArray) -> None:
    for n in range(len(model)):
        for t in range(model.shape[1]):
            result[n, t] = 1 / model[n, t]


@subroutine
def gradient(powers: VectorArray, model: VectorArray, up: VectorArray, down: VectorArray) -> None:
    """Of powers / model + log model. The results may overwrite the operands."""
    for n in range(len(powers)):
        for t in range(powers.shape[1]):
            inverse = 1 / model[n, t]
            up[n, t], down[n, t] = powers[n, t] * inverse * inverse, inverse


@subroutine
def source_gradient(
    powers: VectorArray,
    model: VectorArray,
    gains: np.ndarray,
    output_up: VectorArray,
    output_down: VectorArray,
    up: VectorArray,
    down: VectorArray,
) -> None:
    """The `gradient` at the outputs, carried back through `gains` to the sources."""
    gradient(powers, model, output_up, output_down)
    for n in range(len(gains)):
        combine(gains[n], output_up, up[n])
        combine(gains[n], output_down, down[n])


@subroutine
def correlate(a: VectorArray, b: VectorArray, up: VectorArray, down: VectorArray) -> tuple[VectorArray, ...]:
    """The sums over time of a up, a down, b up and b down. Four at once fill the pipeline."""
    a_up, a_down, b_up, b_down = 0.0, 0.0, 0.0, 0.0
    for t in range(len(up)):
        a_up += a[t] * up[t]
        a_down += a[t] * down[t]
        b_up += b[t] * up[t]
        b_down += b[t] * down[t]
    return a_up, a_down, b_up, b_down


@subroutine
def update_bases(bases: VectorArray, activations: np.ndarray, up: VectorArray, down: VectorArray) -> None:
    n_sources, n_bases = bases.shape
    for n in range(n_sources):
        for a in range(0, n_bases, 2):
            b = min(a + 1, n_bases - 1)
            a_up, a_down, b_up, b_down = correlate(activations[n, a], activations[n, b], up[n], down[n])
            bases[n, a], bases[n, b] = (
                maximum(bases[n, a] * sqrt(a_up / a_down), FLOOR),
                maximum(bases[n, b] * sqrt(b_up / b_down), FLOOR),
            )


@subroutine
def add_activation_shares(
    bases: VectorArray, bin_weight: VectorArray, part: VectorArray, sums: VectorArray
) -> None:
    """sums[n, k, t] += bin_weight bases[n, k] part[n, t], where `part` is `up` or `down`."""
    for n in range(len(bases)):
        for k in range(bases.shape[1]):
            basis = bin_weight * bases[n, k]
            for t in range(part.shape[1]):
                sums[n, k, t] += basis * part[n, t]


def updated(factor: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """A factor that all bins have in common, given its shares of `up` and `down` summed over them."""
    return np.maximum(factor * np.sqrt(shares[0] / shares[1]), np.float32(FLOOR))
