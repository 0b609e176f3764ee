"""Prints the AUC on test.csv of a model of train.csv. Usage: with_pandas.py [TREES RATE]"""

import sys

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

categories = {f"group_{n}": "category" for n in range(4)}
frames = [
    pd.read_csv(f"{n}.csv", engine="pyarrow", dtype_backend="pyarrow") for n in ("train", "test")
]
training_count = len(frames[0])
X = pd.concat(frames).astype(categories)
del frames
X["joined"] = X["joined"].astype("int32[pyarrow]")
y = X.pop("target").to_numpy()
for name in categories:
    X[name] = X[name].cat.codes
X = X.astype("float64").to_numpy()
trees, rate = map(float, sys.argv[1:] or (100, 0.1))
model = HistGradientBoostingClassifier(
    max_iter=int(trees),
    learning_rate=rate,
    max_leaf_nodes=63 if sys.argv[1:] else 31,
    categorical_features=[13, 14, 15, 16],
    early_stopping=False,
    random_state=0,
).fit(X[:training_count], y[:training_count])
print(roc_auc_score(y[training_count:], model.predict_proba(X[training_count:])[:, 1]))
