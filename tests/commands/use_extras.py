"""Run by an installation: `python use_extras.py BUNDLE SERVER [EXTRA...]`.

It prints how each extra fared: those that are named, or all.
"""

import json
import sys

import sepnet

bundle, server, *extras = sys.argv[1:]
model = sepnet.load(bundle)
records = model.describe()["example"]["inputs"]


def through(address):
    model.save(address)
    return sepnet.load(address)


def through_mlflow():
    sepnet.mlflow.save_model(model, "logged")
    return sepnet.mlflow.load_model("logged")


JOBS = {
    "client": lambda: sepnet.connect(server),
    "mlflow": through_mlflow,
    "s3": lambda: through("s3://bucket/adult"),
    "gcs": lambda: through("gs://bucket/adult"),
}
outcomes = {}
for extra in extras or JOBS:
    try:
        outcomes[extra] = JOBS[extra]().predict(records) == model.predict(records)
    except ImportError as missing:
        outcomes[extra] = str(missing)
print(json.dumps(outcomes))
