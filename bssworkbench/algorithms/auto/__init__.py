"""Chooses the method and its settings from the recording alone. docs/auto.md says how."""

from dataclasses import replace
from typing import Any

from bssworkbench.algorithms.auto.counting import Survey
from bssworkbench.algorithms.auto.matrix import FOR_DATA, DataIca
from bssworkbench.algorithms.auto.movement import FollowMovement, Parameters
from bssworkbench.algorithms.auto.search import Search
from bssworkbench.algorithms.auto.walking import FollowWalks, find_walks
from bssworkbench.algorithms.auto.wiener_fit import WienerFit
from bssworkbench.algorithms.base import Algorithm, Method, Problem

RULE = r"""
Tries one matrix, or IVA at several window lengths, and keeps the outputs that overlap least. Then refines:
$E[\psi_i \bar{y}_j] = 0$ in long windows,
with $\psi = y / r$ and $r = |y|^2$ in short ones.
For diffuse noise, walkers, or more sources than microphones, a Wiener filter:
$y_k = v_k R_k (\sum_j v_j R_j)^{-1} x$
"""


def build(parameters: Parameters, problem: Problem) -> Algorithm[Any]:
    if not problem.is_sound:
        return DataIca(parameters, problem)
    survey = Survey.of(problem)
    tracks = find_walks(parameters, problem, survey)
    if tracks and len(tracks.delays) > 1:
        return FollowWalks(parameters, problem, survey, tracks)
    if tracks:  # a lone walker, each of whose places may have passed for a source
        survey = replace(survey, n_sources=1, n_heard=1)
    search = WienerFit if survey.needs_wiener_filter else Search
    return FollowMovement(parameters, problem, search(parameters, problem, survey), survey)


METHOD = Method(
    Parameters,
    build,
    rule=RULE,
    reference="Built on N. Ono's auxiliary-function IVA (WASPAA 2011), H. Sawada, S. Araki and "
    "S. Makino's permutation alignment (ISCAS 2007), and N. Duong, E. Vincent and R. Gribonval's "
    "full-rank spatial covariance model (IEEE TASLP 2010)",
    mixture="convolutive",
    online=False,
    shape="any",
    falls_back=True,
    for_data=FOR_DATA,
)
