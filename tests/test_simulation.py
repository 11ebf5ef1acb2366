import numpy as np
import pytest

from benchmarks.simulation import Simulation, diversities


def test_las_weighs_leaking_and_other_images_alike():
    simulation = Simulation(
        from_input=np.array([0.4, 0.4, 0.9, 0.9]),
        from_keywords=np.array([0.9, 0.9, 0.9, 0.1]),
        from_both=np.array([0.8, 0.8, 0.8, 0.3]),
    )
    assert simulation.las(np.arange(4)) == pytest.approx((2 / 3 - 1) / 2)


def test_the_same_keywords_for_every_image_have_no_diversity_between_images():
    assert diversities([np.array([[0.0], [2.0]])] * 3) == (0, 1)
