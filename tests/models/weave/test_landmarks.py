import numpy as np
import pytest
from network_support import (
    create_clustered_vectors,
)
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize

from textweave.models.weave.encoder_features import EncoderFeatures, fit_landmarks


@pytest.mark.parametrize(("copy_count", "noise"), [(1, 0), (5, 0), (5, 0.3)])
def test_each_landmark_averages_three_distinct_texts(copy_count, noise):
    vectors = create_clustered_vectors(30, copy_count, noise)
    mean, landmarks = fit_landmarks(vectors, 1024, seed=0)
    points = normalize(normalize(vectors) - mean)
    assert len(landmarks) == 10
    assert cosine_similarity(landmarks, points).max() < 0.8
    # Regression on the texts recovers each landmark's members.
    text_means = points.reshape(copy_count, 30, -1).mean(axis=0)
    coefficients = np.linalg.lstsq(text_means.T, landmarks.T, rcond=0.1)[0]
    assert ((coefficients > 0.25).sum(axis=0) == 3).all()


@pytest.mark.parametrize("max_count", [0, 4])
def test_landmark_count_is_limited(max_count):
    assert fit_landmarks(create_clustered_vectors(30, 1, 0), max_count, seed=0)[1].shape == (
        max_count,
        96,
    )


@pytest.mark.parametrize("text_count", [1, 2])
def test_fewer_than_three_texts_give_no_landmark_and_a_zero_mean(text_count):
    mean, landmarks = fit_landmarks(create_clustered_vectors(text_count, 10, 0.1), 1024, seed=0)
    assert not mean.any()
    assert len(landmarks) == 0


def test_landmark_features_have_unit_mean_squared_norm():
    vectors = create_clustered_vectors(60, 1, 0)
    features = EncoderFeatures.fit(None, vectors, 1024, seed=0).transform(vectors)[1]
    assert np.square(features).sum(axis=1).mean() == pytest.approx(1, rel=1e-4)
