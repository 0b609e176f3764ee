"""`thinkgraph serve --model` against a scikit-learn pipeline behind FastAPI.

Usage: python -m benchmarks.serving
"""

import json
import pickle
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.measuring import format_duration, print_section

TRAINING_ROW_COUNT = 3000
REQUEST_COUNT_BY_BATCH_SIZE = {1: 200, 1000: 7}
TREE_COUNT = 100


def build_frame(number_count, category_count):
    random = np.random.default_rng(0)
    numbers = random.normal(size=(number_count, TRAINING_ROW_COUNT))
    codes = random.integers(8, size=(category_count, TRAINING_ROW_COUNT))
    signal = numbers[0] * numbers[1] + numbers[2] + codes[0] % 2 + random.normal(size=len(codes[0]))
    columns = {f"x{index}": values for index, values in enumerate(numbers)}
    columns |= {f"c{index}": np.array(list("abcdefgh"))[each] for index, each in enumerate(codes)}
    return pl.DataFrame({**columns, "y": np.where(signal > 0.5, "yes", "no")})


def build_contenders(frame):
    """For each name: our learner, and the pipeline that does the same work."""
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

    from thinkgraph.blocks import gradient_boosting, logistic_regression, random_forest

    numbers, categories = (frame.select(f"^{prefix}.*$").columns for prefix in "xc")

    def build_pipeline(number_step, category_step, estimator):
        steps = (number_step, numbers), (category_step, categories)
        return make_pipeline(make_column_transformer(*steps), estimator)

    scaler = make_pipeline(SimpleImputer(), StandardScaler())
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    ordinal = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    boosting = HistGradientBoostingClassifier(max_iter=TREE_COUNT, early_stopping=False)
    return {
        "logistic regression": (
            logistic_regression(),
            build_pipeline(scaler, one_hot, LogisticRegression()),
        ),
        "gradient boosting": (
            gradient_boosting(trees=TREE_COUNT),
            build_pipeline("passthrough", ordinal, boosting),
        ),
        "random forest": (
            random_forest(trees=TREE_COUNT),
            build_pipeline("passthrough", ordinal, RandomForestClassifier(TREE_COUNT)),
        ),
    }


def serve_pipeline(path):
    """The peer at its best: one thread, no thread switch, and no pydantic models."""
    import pandas as pd
    from fastapi import FastAPI, Request, Response
    from threadpoolctl import threadpool_limits

    from thinkgraph.server.hosting import announce_url, open_listening_socket, serve_app

    pipeline, app = pickle.loads(Path(path).read_bytes()), FastAPI()

    @app.post("/predict")
    async def predict(request: Request):
        outputs = pipeline.predict_proba(pd.DataFrame(json.loads(await request.body())["rows"]))
        rows = [
            {"prediction": label, "probability_no": no, "probability_yes": yes}
            for label, (no, yes) in zip(
                pipeline.classes_[outputs.argmax(1)], outputs.tolist(), strict=True
            )
        ]
        return Response(json.dumps({"rows": rows}), media_type="application/json")

    threadpool_limits(1)
    announce_url("The pipeline", listener := open_listening_socket(0, 0), None)
    serve_app(app, listener)


def connect_to_server(stack, *arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(process.terminate)
    return HTTPConnection(re.search(r"http://([^/]+)", process.stdout.readline())[1], timeout=60)


def time_request(connection, body):
    start = time.perf_counter()
    connection.request("POST", "/predict", body, {"content-type": "application/json"})
    content = connection.getresponse().read()
    return time.perf_counter() - start, [row["prediction"] for row in json.loads(content)["rows"]]


def compare_servers(frame, learner, pipeline, directory):
    """Yield each batch size with the two median times. Requests alternate between the servers."""
    from thinkgraph.blocks import train

    features = frame.drop("y")
    model = train(frame, learner, "y")
    model.save(model_path := directory / "served.model")
    pipeline.fit(features.to_pandas(), frame["y"].to_numpy())
    (pipeline_path := directory / "pipeline.pickle").write_bytes(pickle.dumps(pipeline))
    expected = model.predict(features).tolist()
    with ExitStack() as stack:
        ours = connect_to_server(stack, "thinkgraph", "serve", "--port=0", "--model", model_path)
        peer = connect_to_server(stack, "benchmarks.serving", pipeline_path)
        for size, request_count in REQUEST_COUNT_BY_BATCH_SIZE.items():
            seconds = []
            for start in range(request_count):
                body = json.dumps({"rows": features.slice(start, size).to_dicts()}).encode()
                our_seconds, predictions = time_request(ours, body)
                assert predictions == expected[start : start + size]
                seconds.append((our_seconds, time_request(peer, body)[0]))
            yield size, *np.median(seconds, axis=0)


def main():
    print("## The model service\n")
    rows = []
    for frame, count in [(build_frame(4, 2), 2), (build_frame(20, 10), 3)]:
        for name, contenders in list(build_contenders(frame).items())[:count]:
            with TemporaryDirectory() as directory:
                for size, ours, peer in compare_servers(frame, *contenders, Path(directory)):
                    cells = [format_duration(ours), format_duration(peer), f"{peer / ours:.1f}×"]
                    rows.append([name, str(frame.width - 1), f"{size:,}", *cells])
    print_section(
        "Serving a model",
        "The median time of `POST /predict` over a kept-alive loopback connection. A third of the "
        "columns are categories. The peer is a scikit-learn pipeline behind FastAPI on the same "
        f"uvicorn, with no validation and no guard. Ensembles have {TREE_COUNT} trees.",
        ["Learner", "Columns", "Rows", "thinkgraph", "scikit-learn", "Speed-up"],
        rows,
    )


if __name__ == "__main__":
    serve_pipeline(sys.argv[1]) if sys.argv[1:] else main()
