"""The tables that chapters and claims read, each loaded or computed when it is first asked for."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import chi2

from genmetrics.files import digest
from genmetrics.metrics.layers import describe, summarise
from genmetrics.pretrained.series import load_pretrained, load_pretrained_layers
from genmetrics.spectra.fits import fit_tail
from genmetrics.spectra.randomness import noise_eigenvalues
from genmetrics.stats.claims import CLAIMS, RULES
from genmetrics.stats.series import bert_grid
from genmetrics.stats.verdicts import Finding
from genmetrics.studies.loading import Extra, load_spectra, load_study

# The stored studies behind each role, unless the reader names other studies, which then play every role.
ROLES = {
    "main": ["main"],
    "large_rates": ["main", "large-rates"],
    "thesis": ["thesis"],
    "seeds": ["seeds"],
    "everything": ["main", "large-rates", "seeds", "thesis", "reference"],
}
TESTED_MATRICES = 400
BERT_DEVIATION = 0.02  # of its initial weights


def likelihood_ratio(eigenvalues: np.ndarray, rule: str) -> float:
    """The p-value of a pure power law against E-TPL on the same tail. λ = 0 is on the boundary, which halves it."""
    truncated = fit_tail(eigenvalues, "e_tpl", rule)
    if np.isnan(truncated.xmin):
        return np.nan
    gain = truncated.log_likelihood - fit_tail(eigenvalues, "pl", truncated.xmin).log_likelihood
    return float(chi2.sf(2 * gain, 1) / 2)


class Evidence:
    def __init__(self, study: Sequence[str], survey: str | None, extra: Extra | None) -> None:
        self.study, self.survey, self.extra = list(study), survey, extra
        self.loaded: dict[tuple[str, ...], pd.DataFrame] = {}

    def names(self, role: str) -> list[str]:
        return self.study or ROLES[role]

    def rows(self, role: str) -> pd.DataFrame:
        names = tuple(self.names(role))
        if names not in self.loaded:
            self.loaded[names] = load_study(names, self.extra)
        return self.loaded[names]

    @cached_property
    def pretrained(self) -> pd.DataFrame:
        return load_pretrained(self.survey, self.extra)

    @cached_property
    def spectra(self) -> pd.DataFrame:
        settings = self.rows("main")[["run", "epoch", "epochs", "samples", "lr_factor"]]
        return load_spectra(self.names("main")).merge(settings)

    @cached_property
    def likelihood_ratios(self) -> pd.DataFrame:
        """For a fixed sample of final and of initial matrices, those with α > 4."""
        tests = []
        for trained, wanted in ((True, "epoch == epochs"), (False, "epoch == 0")):
            matrices = self.spectra.query(wanted)
            for matrix in matrices.sample(min(TESTED_MATRICES, len(matrices)), random_state=0).itertuples():
                if fit_tail(matrix.eigenvalues, "pl", "search").exponent > 4:
                    tests += [
                        (trained, rule, matrix.samples, matrix.lr_factor, likelihood_ratio(matrix.eigenvalues, rule))
                        for rule in RULES
                    ]
        return pd.DataFrame(tests, columns=["trained", "rule", "samples", "lr_factor", "p"]).dropna()

    @cached_property
    def noise_berts(self) -> pd.DataFrame:
        """The measured smaller BERTs with every matrix replaced by Gaussian noise of the same shape."""
        grid, rng, names = (
            bert_grid(self.pretrained).query("measured"),
            np.random.default_rng(0),
            ["e_tpl_ks_distance", "e_tpl_lambda"],
        )
        layers, summaries = load_pretrained_layers(self.survey), []
        for hub_id in grid["hub_id"]:
            shapes = map(tuple, layers.loc[layers["hub_id"] == hub_id, ["rows", "columns"]].to_numpy())
            rows = [describe(noise_eigenvalues(s, BERT_DEVIATION, rng), s, names, "published", "peak") for s in shapes]
            summaries.append(summarise(rows, names)[0])
        return grid[["depth", "width"]].join(pd.DataFrame(summaries, grid.index, names, float))

    def findings(self, number: int) -> list[Finding]:
        tables = {name: self.rows(name) if name in ROLES else getattr(self, name) for name in CLAIMS[number].tables}
        if number == 9 and self.study:  # in a reader's study, the top quarter of the rates stand for the too-large ones
            rates = tables["main"]["lr_factor"]
            tables["main"] = tables["main"][rates <= np.quantile(rates.unique(), 0.75)]
        return list(CLAIMS[number].rule(**tables))

    def sources(self, number: int) -> list[str]:
        """The roles behind a claim, or "pretrained"."""
        origin = {"likelihood_ratios": "main", "noise_berts": "pretrained"}
        return [origin.get(name, name) for name in CLAIMS[number].tables]

    def is_complete(self, number: int) -> bool:
        return all(
            self.rows(role)["run"].nunique() == self.rows(role).attrs["planned_runs"]
            if role in ROLES
            else self.pretrained["measured"].all()
            for role in self.sources(number)
        )

    def provenance(self, source: str) -> tuple[str, str]:
        """The studies behind a number, and a hash of the runs or models that they held."""
        if source in ROLES:
            rows = self.rows(source)
            names = " ".join(Path(name).name for name in self.names(source))
            return names, digest([sorted(rows["run"].unique()), int(rows["measure_version"].iloc[0])])
        if source == "pretrained":
            return source, digest(
                self.pretrained.query("measured")[["hub_id", "revision", "survey_version"]].to_numpy().tolist()
            )
        return source, ""
