import pytest
from tests.compute.networks import text_classifier
from tests.text.samples import tickets

from sepnet_trainer import Config, train


@pytest.fixture(scope="session")
def sorter(tmp_path_factory):
    return text_classifier(tmp_path_factory.mktemp("sorter"), steps=40)


@pytest.fixture(scope="session")
def cheap_folder(tmp_path_factory, sorter):
    out = tmp_path_factory.mktemp("models") / "cheap"
    config = Config(text="body", base=sorter, objective="compute", epochs=1)
    train(tickets(700)[["body"]], config, test=tickets(600, 1)[["body"]], out=out, quiet=True)
    return out
