import pytest

import napari_scing as ns


@pytest.fixture(scope="session")
def _cohort():
    study = ns.datasets.simulated_cohort(
        genotypes=["AD"], ages=[12], animals_per_group=3, spots_per_section=250, images=False
    )
    ns.tl.scing(study, n_networks=4, n_supercells=150, n_candidates=30, channels="plaque_fraction")
    return study


@pytest.fixture
def cohort(_cohort):
    """Three simulated animals with a quick network."""
    return _cohort.copy()
