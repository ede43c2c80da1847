"""ART1 and Fuzzy ART."""

import numpy as np
import pytest

import fastnn as fnn
from contract import Squashing, broken_checks
from fastnn.learn.classical import resonance


def naive(X, vigilance, choice, rate=1):
    """Search and reset, as in the papers."""
    templates, labels = [], []
    for x in X:
        choices = [np.minimum(x, w).sum() / (choice + w.sum()) for w in templates]
        for k in np.argsort(np.negative(choices), kind="stable"):
            if np.minimum(x, templates[k]).sum() / x.sum() >= vigilance:
                templates[k] = rate * np.minimum(x, templates[k]) + (1 - rate) * templates[k]
                labels.append(k)
                break
        else:
            labels.append(len(templates))
            templates.append(x)
    return np.array(templates), labels


@pytest.mark.parametrize(("features", "vigilance", "choice"), [(20, 0.3, 0.001), (64, 0.5, 1), (150, 0.45, 0.001)])
def test_art1_matches_search_and_reset(features, vigilance, choice, monkeypatch):
    monkeypatch.setattr(resonance, "_MOST_CODED", 3000)
    X = (np.random.default_rng(0).random((200, features)) < 0.45).astype(int)
    templates, labels = naive(X, vigilance, choice)
    for given in (X, X.astype(bool), np.asfortranarray(X, np.float32)):
        model = fnn.ART1(vigilance, choice=choice, max_iter=1).fit(given)
        assert model.labels_.tolist() == labels
        assert np.array_equal(model.templates_, templates)


@pytest.mark.parametrize(("rate", "complement"), [(1, True), (0.5, True), (1, False)])
def test_fuzzy_art_matches_search_and_reset(rate, complement):
    X = np.random.default_rng(1).integers(1, 65, (250, 5)) / 64
    templates, labels = naive(np.c_[X, 1 - X] if complement else X, 0.85, 0.001, rate)
    model = fnn.FuzzyART(0.85, learning_rate_init=rate, complement=complement)
    assert [label for part in np.split(X, 5) for label in model.partial_fit(part).labels_] == labels
    assert model.templates_ == pytest.approx(templates)
    assert model.n_categories_ > 32


def test_vigilance_is_a_share_of_the_patterns_ones():
    assert fnn.ART1(vigilance=0.9).fit([[1, 1, 0, 0, 0, 0, 0, 0]] * 2).labels_.tolist() == [0, 0]
    assert fnn.ART1(vigilance=0.28, max_iter=1).fit([[1] * 7 + [0] * 18, [1] * 25]).n_categories_ == 1
    X = np.random.default_rng(0).random((20, 9))
    assert fnn.FuzzyART(vigilance=1).fit(np.r_[X, X]).n_categories_ == 20


def test_an_empty_pattern_erases_no_template():
    model = fnn.ART1(vigilance=0).fit([[1, 1, 0], [0, 0, 0], [0, 0, 1], [0, 0, 0]])
    assert model.labels_.tolist() == [0, 1, 2, 1]


def test_fit_ends_stable_with_boxes_that_hold_their_samples(many_cores):
    X = np.random.default_rng(2).random((5000, 3))
    model = fnn.FuzzyART(0.8, threads=3).fit(X)
    low, high = model.boxes()
    assert model.converged_
    assert np.array_equal(model.labels_, model.predict(X))
    assert ((low[model.labels_] <= X) & (high[model.labels_] + 1e-12 >= X)).all()
    assert (high - low).sum(axis=1).max() <= 3 * 0.2 + 1e-9


def test_novelty():
    model = fnn.ART1(0.7, max_categories=2).fit([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1], [1, 0, 0, 1, 0, 0]])
    assert model.labels_.tolist() == [0, 1, -1]
    X = [[0, 0, 0, 0, 1, 1], [0, 1, 1, 1, 0, 0]]
    assert model.predict(X).tolist() == [1, -1]
    assert model.is_novel(X).tolist() == [False, True]
    assert model.score_samples(X) == pytest.approx([1, 2 / 3])
    assert model.n_categories_ == 2


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (fnn.ART1(), [[0, 0.5]], r"X\[0, 1\]=0.5 is not allowed; it must be binary"),
        (fnn.ART1(), [[1, -1]], "0 or 1"),
        (fnn.FuzzyART(), [[0, 1], [255, 0]], r"X\[1, 0\]=255 is not allowed; it must be in \[0, 1\]"),
        (fnn.FuzzyART(), [[0, np.nan]], "NaN"),
        (fnn.FuzzyART(1.5), [[0, 1]], "vigilance=1.5"),
        (fnn.FuzzyART(learning_rate_init=0), [[0, 1]], "above 0"),
    ],
)
def test_bad_input(model, X, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X)
    assert not hasattr(model, "templates_")


class SquashingART(Squashing, fnn.FuzzyART):
    pass


def test_scikit_learns_contract():
    assert broken_checks(SquashingART(0.6)) == {}


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_a_scalers_rounding_past_the_range_is_undone(real):
    step = np.finfo(real).eps
    rounded = np.array([[1 + step, -step], [0, 1]], real)
    np.testing.assert_array_equal(fnn.FuzzyART().fit(rounded).templates_, [[1, 0, 0, 1], [0, 1, 1, 0]])
    with pytest.raises(ValueError, match=r"X\[1, 1\]=1.001"):
        fnn.FuzzyART().fit(np.array([[1 + step, 0], [0, 1.001]], real))
