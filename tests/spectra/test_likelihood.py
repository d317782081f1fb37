import numpy as np
import pytest

from genmetrics.spectra.likelihood import truncation_p_value


@pytest.mark.filterwarnings("ignore")
def test_it_is_half_of_powerlaws(rng):
    import powerlaw

    values = rng.pareto(0.8, 400) + 1
    values = np.sort(values[rng.random(400) < np.exp(-values / 60)])
    peer = powerlaw.Fit(values, xmin=1.0, parameter_ranges={"alpha": [1, None]}, verbose=0)
    _, p = peer.distribution_compare("truncated_power_law", "power_law")
    assert p < 0.05 and truncation_p_value(values, 1.0) == pytest.approx(p / 2, rel=0.01)


def test_it_seldom_rejects_a_true_power_law(rng):
    found = [truncation_p_value(np.sort(rng.pareto(2.5, 300) + 1), 1.0) for _ in range(300)]
    assert 0.02 < np.mean(np.less(found, 0.05)) < 0.1
