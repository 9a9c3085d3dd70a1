"""More sources than microphones: no linear demixer exists, so the choice is made."""

from bssworkbench.algorithms.spectral.fastmnmf import FastMnmf


class Underdetermined(FastMnmf):
    def explanation(self) -> str:
        return (
            f"No filter can part {self.problem.n_sources} sources with {self.problem.n_microphones} "
            "microphones, so fastmnmf models each one's spectrum and direction and masks the rest."
        )
