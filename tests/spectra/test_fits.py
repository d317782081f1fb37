import warnings
from dataclasses import astuple

import brute_force
import numpy as np
import pytest
from scipy import stats

from genmetrics import InputError, fit
from genmetrics.spectra import exponential, tails, truncated
from genmetrics.spectra.fits import CONVENTIONS, fit_tail
from genmetrics.spectra.tails import peak_candidates

MID_QUANTILES = (np.arange(1000) + 0.5) / 1000


def spectrum(kind, size, seed=0):
    rng = np.random.default_rng(seed)
    matrix = {
        "noise": lambda: rng.normal(size=(30 * size, size)),
        "square": lambda: rng.normal(size=(size, size)),
        "heavy": lambda: rng.standard_t(2.5, size=(2 * size, size)),
        "spike": lambda: rng.normal(size=(10 * size, size)) + 3,
    }[kind]()
    return np.sort(np.linalg.svd(matrix, compute_uv=False) ** 2)


@pytest.mark.parametrize(
    ("name", "power_law", "e_tpl", "exp", "weightwatcher"),
    [
        ("good", (1.7563, 0.0528, 1.8324), (1.5023, 0.0082, 0.0192), 0.0755, 1.7676),
        ("mediocre", (3.4621, 0.0672, 21.3025), (1.1949, 0.0365, 0.0161), 0.1157, 3.4741),
        ("bad", (4.8368, 0.1121, 15.0690), (1.0000, 0.0861, 0.0603), 0.1746, 4.8368),
    ],
)
def test_published_values(outside, name, power_law, e_tpl, exp, weightwatcher):
    path = outside(f"spectra/TPL_vs_PL_{name}_evals.npy")
    found = fit(path)
    assert tuple(found.loc["pl", ["exponent", "ks_distance", "xmin"]]) == pytest.approx(power_law, abs=6e-5)
    assert tuple(found.loc["e_tpl", ["exponent", "rate", "ks_distance"]]) == pytest.approx(e_tpl, abs=6e-5)
    assert found["rate"]["exp"] == pytest.approx(exp, abs=6e-5)
    assert found["at_limit"]["e_tpl"] == (name == "bad")
    assert fit(path, convention="weightwatcher")["exponent"]["pl"] == pytest.approx(weightwatcher, abs=6e-5)


def test_a_short_tail_is_shown_with_its_error(outside):
    found = fit(outside("spectra/TPL_vs_PL_mediocre_evals.npy")).loc["pl"]
    assert (found["tail"], round(found["exponent_se"], 2)) == (25, 0.49)


def test_alpha_has_no_cap():
    assert fit((1 - MID_QUANTILES) ** -0.25, xmin=1)["exponent"]["pl"] == pytest.approx(5, abs=0.005)


def test_a_bounded_power_law_needs_the_bounded_likelihood():
    values = (0.1**-0.5 - MID_QUANTILES * (0.1**-0.5 - 10**-0.5)) ** -2
    assert fit(values, xmin=0.1, convention="textbook")["exponent"]["pl"] == pytest.approx(1.5, abs=0.005)
    assert fit(values, xmin=0.1)["exponent"]["pl"] == pytest.approx(1.672, abs=0.0005)


@pytest.mark.parametrize(("convention", "distance"), [("published", 0.3517), ("weightwatcher", 0.2366)])
def test_four_values_by_hand(convention, distance):
    found = fit([8, 2, 1, 4], xmin=1, convention=convention).loc["pl"]
    assert (found["exponent"], found["ks_distance"]) == pytest.approx((1.9618, distance), abs=5e-5)


@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize("kind", ["noise", "square", "heavy", "spike"])
@pytest.mark.parametrize(
    ("family", "rule"),
    [("pl", "search"), ("exp", "search"), ("exp", "peak"), ("e_tpl", "peak"), ("e_tpl", "median"), ("e_tpl", "search")],
)
def test_against_brute_force(family, rule, kind, convention):
    values = spectrum(kind, 13 if (family, rule) == ("e_tpl", "search") else 24)
    candidates = {"search": values[:-1], "median": [values[len(values) // 2]], "peak": peak_candidates(values)}[rule]
    found = fit_tail(values, family, rule, convention)
    with warnings.catch_warnings(action="ignore"):
        expected = brute_force.search(values, candidates, family, convention)
    if expected is None:
        assert np.isnan(found.xmin) and "fewer than" in found.note
        return
    distance, xmin, exponent, rate = expected
    assert (found.xmin, found.ks_distance) == pytest.approx((xmin, distance), rel=1e-5)
    assert np.nan_to_num([found.exponent, found.rate * xmin]) == pytest.approx(
        [exponent, rate * xmin], rel=1e-4, abs=1e-5
    )
    tail, top = values[values >= xmin], values[-1] if convention == "textbook" else np.inf
    per_value = brute_force.log_likelihood(tail, xmin, exponent, rate, top) - np.log(xmin)
    assert found.log_likelihood == pytest.approx(len(tail) * per_value, rel=1e-6)


@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize("family", ["pl", "e_tpl", "exp"])
def test_pruning_finds_the_best_of_all_candidates(family, convention):
    values = np.round(spectrum("heavy", 130), 0) + 1  # with ties
    each = [fit_tail(values, family, float(xmin), convention) for xmin in np.unique(values)[:-1]]
    best = min((one for one in each if one.tail > 0), key=lambda one: one.ks_distance)
    found = fit_tail(values, family, "search", convention)
    assert (found.xmin, found.ks_distance) == pytest.approx((best.xmin, best.ks_distance), rel=1e-7)


def pareto(size, seed=None):
    shares = (np.arange(size) + 0.5) / size if seed is None else np.random.default_rng(seed).random(size)
    return np.sort((1 - shares) ** (-1 / 1.5))


@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize("seed", [None, 0, 1])
def test_the_search_on_a_true_power_law_is_exact(seed, convention):
    values = pareto(1500, seed)
    found = fit_tail(values, "pl", "search", convention)
    assert (found.ks_distance, found.xmin) == pytest.approx(brute_force.power_law_search(values, convention), rel=1e-8)


@pytest.mark.parametrize("convention", ["published", "textbook"])
def test_tails_solved_together_are_those_solved_alone(convention, monkeypatch):
    values = np.sort(np.r_[pareto(400, 1), np.random.default_rng(0).lognormal(size=300)])
    found = fit_tail(values, "e_tpl", "search", convention)
    monkeypatch.setattr(truncated, "STRIDE", 10**6)  # each from a cold start
    monkeypatch.setattr(tails, "PROBES", 10**6)  # and measured in full
    expected = fit_tail(values, "e_tpl", "search", convention)
    assert astuple(found)[:8] == pytest.approx(astuple(expected)[:8], rel=1e-6, nan_ok=True)


@pytest.mark.parametrize("seed", [None, 0, 1])
def test_the_work_of_the_search_grows_with_the_values(seed, monkeypatch):
    cdf, evaluated = exponential.cdf, []
    monkeypatch.setattr(exponential, "cdf", lambda value, *rest: evaluated.append(value.size) or cdf(value, *rest))
    fit_tail(pareto(40_960, seed), "pl", "search")
    assert sum(evaluated) < 100 * 40_960  # measuring every tail takes 20,000 a value


def test_textbook_distance_is_scipys():
    values = spectrum("heavy", 100)
    found = fit_tail(values, "pl", "search", "textbook")
    law = stats.truncpareto(found.exponent - 1, values[-1] / found.xmin, scale=found.xmin)
    assert found.ks_distance == pytest.approx(stats.kstest(values[values >= found.xmin], law.cdf).statistic)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(3))
def test_against_powerlaw(seed):
    import powerlaw

    values = spectrum("heavy", 120, seed)
    ours = fit(values, convention="weightwatcher").loc["pl"]
    peer = powerlaw.Fit(values, parameter_ranges={"alpha": [1, None]}, verbose=0).power_law
    assert (ours["xmin"], ours["exponent"], ours["ks_distance"]) == pytest.approx(
        (peer.xmin, peer.alpha, peer.D), rel=1e-3
    )

    xmin = values[30]
    ours, peer = (
        fit(values, xmin=xmin),
        powerlaw.Fit(values, xmin=xmin, parameter_ranges={"alpha": [1, None]}, verbose=0),
    )
    assert ours["rate"]["exp"] == pytest.approx(peer.exponential.Lambda, rel=0.02)
    theirs = peer.truncated_power_law.loglikelihoods(values[30:]).sum()
    assert theirs - 1e-6 <= ours["log_likelihood"]["e_tpl"] <= theirs + 0.05  # its optimiser stops short of the top


def test_intervals_cover_the_truth(rng):
    covered = []
    for _ in range(200):
        proposed = (1 - rng.random(3000)) ** -2  # β = 1.5 from 1
        values = np.sort(proposed[rng.random(3000) < np.exp(-0.1 * (proposed - 1))][:500])
        found = fit_tail(values, "e_tpl", 1.0)
        covered.append(
            [abs(found.exponent - 1.5) < 1.96 * found.exponent_se, abs(found.rate - 0.1) < 1.96 * found.rate_se]
        )
    assert all(0.90 <= share <= 0.99 for share in np.mean(covered, axis=0))


@pytest.mark.parametrize(
    ("values", "options", "reason"),
    [
        ([0, 0, 0], {}, "zero"),
        ([0, 1e-9, 5], {}, "rank one"),
        (1 + 1e-6 * np.arange(50), {}, "flat"),
        ([1, 2, 3, 5], {"xmin": 9}, "above the largest"),
        ([1, 2, 3, 5], {"convention": "textbook"}, "fewer than 10"),
    ],
)
def test_a_fit_that_cannot_be_made_says_why(values, options, reason):
    found = fit(values, **options)
    assert found["ks_distance"].isna().all()
    assert found["note"].str.contains(reason).all()


@pytest.mark.parametrize("xmin", [1, "peak"])
def test_a_sample_that_spans_many_decades_keeps_its_values(xmin):
    found = fit((1 - MID_QUANTILES) ** -4, xmin=xmin)
    assert found["tail"]["pl"] > 900 and found["exponent"]["pl"] == pytest.approx(1.25, abs=0.005)
    assert xmin == "peak" or list(found["tail"]) == [1000] * 3


@pytest.mark.parametrize("convention", ["published", "textbook"])
def test_a_truncated_law_over_thirteen_decades(convention):
    values = (1 - MID_QUANTILES) ** -4
    found, top = fit(values, xmin=1, convention=convention).loc["e_tpl"], values[-1]
    top = top if convention == "textbook" else np.inf
    nearby = [
        brute_force.log_likelihood(values, 1, found["exponent"] + shift, found["rate"] * factor, top)
        for shift, factor in [(0, 1), (1e-3, 1), (-1e-3, 1), (0, 1.2), (0, 0.8)]
    ]
    assert found["log_likelihood"] == pytest.approx(1000 * nearby[0]) and max(nearby) == nearby[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_rounding_noise_of_a_low_rank_matrix_is_left_out_and_counted(rng, dtype):
    matrix = (rng.normal(size=(90, 20)) @ rng.normal(size=(20, 80))).astype(dtype)
    values = np.linalg.svd(matrix, compute_uv=False) ** 2
    found = fit(values)
    assert found.drop(columns="note").equals(fit(values[:20]).drop(columns="note"))
    assert found["note"].str.contains("60 left out as rounding noise").all()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.broadcast_to(1.0, 10**9), "limit is 1,000,000"),
        (np.ones((3, 3)), "use analyze"),
        ([1, 2 + 1j], "real numbers"),
        ([1, -2], "negative"),
        ([1, np.inf], "infinite"),
    ],
)
def test_bad_eigenvalues(values, message):
    with pytest.raises(InputError, match=message):
        fit(values)
