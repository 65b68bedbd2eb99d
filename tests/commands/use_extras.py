"""Run by an installation: `python use_extras.py BUNDLE SERVER`. It prints how each extra fared."""

import json
import sys

import sepnet

bundle, server = sys.argv[1:]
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
for extra, job in JOBS.items():
    try:
        outcomes[extra] = job().predict(records) == model.predict(records)
    except ImportError as missing:
        outcomes[extra] = str(missing)
print(json.dumps(outcomes))
