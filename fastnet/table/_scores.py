"""Scores of a model's answers, each beside that of a constant guess."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import r2_score, roc_auc_score

from ._summaries import mean_and_deviation, quantiles, summarise

_LEAST_PROBABILITY = 1e-7  # about the least that float32 can tell from 0 beside 1


class Score(NamedTuple):
    """One measure, on the same rows, of the model and of a guess that ignores the columns."""

    model: float
    constant: float


Scores = dict[str, Score]


class Latest(NamedTuple):
    """How a fit to a table's earlier rows did on its latest ones."""

    column: str  # the date that orders the rows
    start: str  # the first of the latest rows' dates, in ISO form
    rows: int
    scores: Scores


def mean_and_median(y: np.ndarray, weights: np.ndarray | None) -> list[float]:
    """The best constant guesses for a squared and for an absolute error."""
    order = y.argsort()
    median = quantiles(y[order], np.ones(len(y)) if weights is None else weights[order], [0.5])
    return [mean_and_deviation(y, weights)[0], summarise(y[order], median).item()]


def class_shares(classes: Any, labels: np.ndarray, weights: np.ndarray | None) -> list[float]:
    """The best constant guess of the probabilities."""
    totals = np.bincount(labels, weights, len(classes))
    return (totals / totals.sum()).tolist()


def number_scores(y: np.ndarray, predicted: np.ndarray, guess: Sequence[float], weights: np.ndarray | None) -> Scores:
    """`guess` is from `mean_and_median`."""
    unit = max(abs(y).max(), abs(predicted).max()) or 1.0  # so that no square overflows
    y, predicted = y / unit, predicted / unit
    mean, median = (np.full(len(y), each / unit) for each in guess)

    def r2(answers: np.ndarray) -> float:
        return float(r2_score(y, answers, sample_weight=weights)) if len(y) > 1 else np.nan

    def error(answers: np.ndarray, power: int) -> float:
        return float(unit * np.average(abs(y - answers) ** power, weights=weights) ** (1 / power))

    return {
        "R²": Score(r2(predicted), r2(mean)),
        "RMSE": Score(error(predicted, 2), error(mean, 2)),
        "MAE": Score(error(predicted, 1), error(median, 1)),
    }


def class_scores(
    classes: Any, labels: np.ndarray, probabilities: np.ndarray, guess: Sequence[float], weights: np.ndarray | None
) -> Scores:
    """`guess` is from `class_shares`, or is NaN where those are unknown. A label of −1 is no class, and so is wrong."""
    weights = np.ones(len(labels)) if weights is None else weights
    is_known, shares = labels >= 0, np.array(guess)
    totals = np.bincount(labels[is_known], weights[is_known], len(classes))
    found = np.bincount(labels[is_known], (weights * (probabilities.argmax(axis=1) == labels))[is_known], len(classes))
    guessed = np.where(np.isnan(shares), np.nan, np.arange(len(classes)) == shares.argmax())

    def log_loss(chances: np.ndarray) -> float:
        return float(np.average(-np.log(np.maximum(chances * is_known, _LEAST_PROBABILITY)), weights=weights))

    scores = {"accuracy": Score(float(found.sum() / weights.sum()), float(guessed @ totals / weights.sum()))}
    if len(classes) == 2 and totals.all():
        area = roc_auc_score(labels[is_known], probabilities[is_known, 1], sample_weight=weights[is_known])
        scores["AUC"] = Score(float(area), 0.5)
    scores["log loss"] = Score(log_loss(probabilities[np.arange(len(labels)), labels]), log_loss(shares[labels]))
    for i in np.flatnonzero(totals):
        scores[f"recall of {classes[i]}"] = Score(float(found[i] / totals[i]), float(guessed[i]))
    return scores


def scores_to_header(out_of_fold: Scores, latest: Latest | None) -> dict[str, Any]:
    """JSON has no NaN, so a score that is undefined is null."""
    text = json.dumps({"oof_scores": out_of_fold, "latest": latest and latest._asdict()})
    return json.loads(text, parse_constant=lambda _: None)


def scores_from_header(header: dict[str, Any]) -> tuple[Scores, Latest | None]:
    """What `scores_to_header` was given. Format 2 saved neither."""
    saved = header.get("latest")
    latest = Latest(**saved | {"scores": _from_json(saved["scores"])}) if saved else None
    return _from_json(header.get("oof_scores", {})), latest


def _from_json(saved: dict[str, Any]) -> Scores:
    return {name: Score(*np.array(pair, float).tolist()) for name, pair in dict(saved).items()}
