"""The fits again, slowly, from SciPy's quadrature and optimisers alone."""

import numpy as np
from scipy import integrate, optimize


def log_mass(beta, rate, xmin, top):
    """ln of the integral of x^-beta e^(-rate (x - xmin)) over [xmin, top], in units of xmin."""
    b = rate * xmin
    if b == 0 and np.isinf(top):
        return -np.log(beta - 1) if beta > 1 else np.inf
    end = np.log(top / xmin) if np.isfinite(top) else np.log1p(200 / b)
    if end == 0:
        return -np.inf
    exponent = lambda s: (1 - beta) * s - b * np.expm1(s)  # noqa: E731
    shift = exponent(np.linspace(0, end, 200)).max()
    points = end * np.array([1e-3, 1e-2, 0.1, 0.5])
    return shift + np.log(integrate.quad(lambda s: np.exp(exponent(s) - shift), 0, end, points=points, epsabs=0)[0])


def log_likelihood(tail, xmin, beta, rate, top):
    return -beta * np.log(tail / xmin).mean() - rate * (tail - xmin).mean() - log_mass(beta, rate, xmin, top)


def maximise(tail, xmin, family, convention):
    bounded = convention == "textbook"
    top = tail[-1] if bounded else np.inf
    scale = 1 / (tail - xmin).mean()
    steep = 1 / np.log(tail / xmin).mean()

    def best(function, low, high):
        found = optimize.minimize_scalar(function, bounds=(low, high), method="bounded", options={"xatol": 1e-9})
        return min((found.fun, found.x), (function(low), low))

    def best_beta(rate):
        low = -60 * steep - 200 * rate * xmin if bounded else 1
        return best(lambda beta: -log_likelihood(tail, xmin, beta, rate, top), low, 1 + 2 * steep)

    if family == "pl":
        return best_beta(0)[1], 0
    if family == "exp":
        return 0, scale * best(lambda k: -log_likelihood(tail, xmin, 0, k * scale, top), -9 if bounded else 1e-3, 2)[1]
    rate = scale * best(lambda k: best_beta(k * scale)[0], 0, 300 if bounded else 2)[1]
    return best_beta(rate)[1], rate


def ks_distance(tail, xmin, beta, rate, convention):
    total = log_mass(beta, rate, xmin, np.inf if convention == "weightwatcher" else tail[-1])
    fitted = np.exp([log_mass(beta, rate, xmin, value) - total for value in tail])
    steps = [[(tail < value).mean() for value in tail]]
    if convention == "textbook":
        steps.append([(tail <= value).mean() for value in tail])
    return np.abs(fitted - np.array(steps)).max()


def search(values, candidates, family, convention):
    """(distance, xmin, exponent, rate) of the best candidate."""
    results = []
    for xmin in candidates:
        tail = values[values >= xmin]
        if len(set(tail)) >= (2 if family == "pl" else 3) and (convention != "textbook" or len(tail) >= 10):
            beta, rate = maximise(tail, xmin, family, convention)
            results.append((ks_distance(tail, xmin, beta, rate, convention), xmin, beta, rate))
    return min(results, default=None)


def power_law_search(values, convention):
    """(distance, xmin) of the best power law, from every tail of distinct values in turn."""
    results = []
    for first in range(len(values) - (9 if convention == "textbook" else 1)):
        s = np.log(values[first:] / values[first])
        rate, steps = 1 / s.mean(), np.arange(len(s) + 1) / len(s)
        if convention == "textbook":
            rate = optimize.brentq(lambda k, s=s: 1 / k - s[-1] / np.expm1(k * s[-1]) - s.mean(), -31, 37, xtol=1e-14)
        fitted = np.expm1(-rate * s) / (-1 if convention == "weightwatcher" else np.expm1(-rate * s[-1]))
        sides = [steps[:-1], steps[1:]] if convention == "textbook" else [steps[:-1]]
        results.append((np.abs(fitted - sides).max(), values[first]))
    return min(results)
