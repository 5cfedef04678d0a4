"""TF-IDF of words and word pairs, then logistic regression. Usage: FOLDER"""

import json
import sys
from pathlib import Path

from corpus import read_part
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

folder = Path(sys.argv[1])
model = make_pipeline(
    TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
    LogisticRegression(C=30, solver="liblinear"),
)
model.fit(*read_part(folder, "train"))
print(json.dumps({"test_accuracy": model.score(*read_part(folder, "test"))}))
