"""Prints the AUC on test.csv of a model of train.csv. Usage: with_orange.py [TREES RATE]

Orange's own reader and its other boosters are slower than this route.
"""

import sys

import pandas as pd
from Orange.classification import XGBClassifier
from Orange.data import Domain
from Orange.data.pandas_compat import table_from_frame
from Orange.evaluation import AUC, TestOnTestData
from Orange.preprocess import Continuize

categories = dict.fromkeys(("target", *(f"group_{n}" for n in range(4))), "category")
frames = [
    pd.read_csv(f"{n}.csv", engine="pyarrow", dtype_backend="pyarrow") for n in ("train", "test")
]
training_count = len(frames[0])
frame = pd.concat(frames, ignore_index=True).astype(categories)
frame["joined"] = frame["joined"].astype("int32[pyarrow]")
table = table_from_frame(frame.astype({n: "float64" for n in frame if n not in categories}))
del frame, frames
features = [variable for variable in table.domain.attributes if variable.name != "target"]
table = table.transform(Domain(features, table.domain["target"]))
# By default Orange makes a column of every category, which is several times slower.
as_codes = Continuize(multinomial_treatment=Continuize.AsOrdinal)
settings = (
    {"n_estimators": int(sys.argv[1]), "learning_rate": float(sys.argv[2])} if sys.argv[1:] else {}
)
learner = XGBClassifier(tree_method="hist", preprocessors=[as_codes], **settings)
print(AUC(TestOnTestData()(table[:training_count], table[training_count:], [learner]))[0])
