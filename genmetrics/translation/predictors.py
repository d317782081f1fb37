"""Three regressions that predict a translation run's test BLEU: from its spectra, from its settings, and from both.

Their coefficients in data/predictors were fitted on the Multi30k runs of `TRAINED_ON` before any run of `search` was
trained, and must not change. They know this architecture and this corpus alone.
"""

import math
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from genmetrics.spectra.fits import fit_tail
from genmetrics.system.locations import data_file
from genmetrics.weights.roles import kind_of

TRAINED_ON = ["main", "large-rates", "seeds", "thesis", "reference", "interventions", "equal-steps"]
PREDICTORS = ["from_spectra", "from_settings", "from_both"]


def _four_numbers(x: np.ndarray) -> dict[str, float]:
    mean = x.mean()
    return {
        "mean": np.log(mean),
        "largest": np.log(x[-1] / mean),
        "median": np.log(np.median(x) / mean),
        "hill_alpha": fit_tail(x, "pl", "median").exponent,
    }


def spectral_features(spectra: pd.DataFrame) -> pd.DataFrame:
    """A row per run of `load_spectra`. For each kind of matrix, the means over the blocks and the last three stored
    epochs of: ln of the mean eigenvalue, ln of the largest and of the median over the mean, and `hill_alpha`."""
    late = spectra[spectra["epoch"] > spectra.groupby("run")["epoch"].transform("max") - 3]
    kinds = late["layer"].map(kind_of).str.replace(r"\.\*|\.weight", "", regex=True)
    numbers = pd.DataFrame(map(_four_numbers, late["eigenvalues"]), late.index)
    table = numbers.groupby([late["run"], kinds]).mean().unstack()
    return table.set_axis([f"{kind}:{number}" for number, kind in table.columns], axis=1)


def setting_features(final: pd.DataFrame) -> pd.DataFrame:
    """A row per run. Each feature is 0 at the usual recipe, so that the product of two settings that were never varied
    together is 0 in training, and gets no weight."""
    runs = final.set_index("run")
    usual = {"samples": 5000, "lr_factor": 0.5, "width": 64, "depth": 2, "init_scale": 1, "epochs": 20}
    return np.log2(runs[list(usual)] / pd.Series(usual)).assign(
        dropout=(runs["dropout"] - 0.1) / 0.1,
        weight_decay=runs["weight_decay"] ** 0.5,
        muon=(runs["optimizer"] == "muon").astype(float),
    )


def products(features: pd.DataFrame, degree: int) -> pd.DataFrame:
    """Every product of up to `degree` features that is not constant, named `a*b`."""
    terms = [term for size in range(1, degree + 1) for term in combinations_with_replacement(features, size)]
    table = pd.DataFrame({"*".join(term): math.prod(features[name] for name in term) for term in terms})
    return table.loc[:, table.nunique() > 1]


def ridge(features: pd.DataFrame, target: pd.Series, groups: pd.Series) -> tuple[pd.Series, float]:
    """The coefficients of a ridge regression, and its root mean square error on held-out groups, which chose the
    penalty."""
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import GridSearchCV, GroupKFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model, penalties = make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": np.logspace(-2, 3, 11)}
    search = GridSearchCV(model, penalties, scoring="neg_mean_squared_error", cv=GroupKFold(10))
    scaler, fitted = search.fit(features, target, groups=groups).best_estimator_
    slopes = pd.Series(fitted.coef_ / scaler.scale_, features.columns)
    return pd.concat([pd.Series({"1": fitted.intercept_ - slopes @ scaler.mean_}), slopes]), (
        -search.best_score_
    ) ** 0.5


def fit_predictors(final: pd.DataFrame, spectra: pd.DataFrame, target: str = "test_bleu") -> pd.DataFrame:
    """A row per `predictor` and `term`, with its `coefficient` and the predictor's `held_out_error`.

    The spectra enter linearly, and the settings as a polynomial of degree 2 or 3. A fold holds out whole cells of the
    grid of sample sizes and rates, with all their seeds, widths and recipes.
    """
    runs = final.set_index("run")
    cells = runs.groupby(["samples", "lr_factor"]).ngroup()
    spectral = spectral_features(spectra).loc[runs.index]
    polynomials = [products(setting_features(final), degree) for degree in (2, 3)]
    candidates = [[spectral], polynomials, [spectral.join(polynomial) for polynomial in polynomials]]
    tables = {}
    for name, choices in zip(PREDICTORS, candidates, strict=True):
        coefficients, error = min((ridge(one, runs[target], cells) for one in choices), key=lambda fit: fit[1])
        tables[name] = coefficients.to_frame("coefficient").assign(held_out_error=error)
    return pd.concat(tables, names=["predictor", "term"]).reset_index()


def predict(final: pd.DataFrame, spectra: pd.DataFrame, coefficients: pd.DataFrame | None = None) -> pd.DataFrame:
    """`final` with a column for each predictor: the frozen ones, or those of `fit_predictors`."""
    if coefficients is None:
        coefficients = pd.read_csv(data_file("predictors/coefficients.csv"), dtype={"term": str})
    features = setting_features(final).join(spectral_features(spectra)).assign(**{"1": 1.0})
    predictions = {
        name: sum(
            row.coefficient * math.prod(features[part] for part in row.term.split("*")) for row in rows.itertuples()
        )
        for name, rows in coefficients.groupby("predictor", sort=False)
    }
    return final.join(pd.DataFrame(predictions), on="run")
