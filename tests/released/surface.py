"""What a user's code can depend on, described in the form that `files/surface.json` has."""

import inspect
import json
import re
from pathlib import Path

import sepnet
import sepnet.ranking
import sepnet_trainer

FILES = Path(__file__).parent / "files"

# What these hold depends on which limits are sound and which ratios are defined.
UNPINNED = {"intervals", "ratios"}


def stored(name):
    return json.loads((FILES / name).read_text(encoding="utf-8"))


def public(name):
    """The object that a dotted name, such as `sepnet.Model.predict`, stands for."""
    package, *attributes = name.split(".")
    found = {"sepnet": sepnet, "sepnet_trainer": sepnet_trainer}[package]
    for attribute in attributes:
        found = getattr(found, attribute)
    return found


def parameters(function):
    """By name: how each is passed, and its default if it has one."""
    described = {}
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        described[each.name] = {"kind": each.kind.name}
        if each.kind <= each.POSITIONAL_OR_KEYWORD:
            described[each.name]["position"] = position
        if each.default is not each.empty:
            as_json = json.dumps(each.default, default=lambda value: type(value).__name__)
            described[each.name]["default"] = json.loads(as_json)
    return described


def flags(help_text):
    """Those that open a line of the help, and not those that a sentence mentions."""
    return sorted(set(re.findall(r"^[│|] [* ]{0,3}(--[a-z][\w-]*)", help_text, re.MULTILINE)))


def routes(openapi):
    """The query parameters of each, with their defaults."""
    return {
        f"{method.upper()} {path}": {
            each["name"]: each["schema"].get("default")
            for each in operation.get("parameters", [])
            if each["in"] == "query"
        }
        for path, operations in openapi["paths"].items()
        for method, operation in operations.items()
    }


def fields(document, path=""):
    """The path and the JSON type of every value, such as `/points/*/ray/*: number`."""
    if isinstance(document, dict):
        found = {f"{path}: object"}
        if path.rpartition("/")[2] not in UNPINNED:
            found = found.union(*(fields(v, f"{path}/{key}") for key, v in document.items()))
        return found
    if isinstance(document, list):
        return {f"{path}: array"}.union(*(fields(each, f"{path}/*") for each in document))
    kinds = {str: "string", bool: "boolean", int: "number", float: "number"}
    return set() if document is None else {f"{path}: {kinds[type(document)]}"}
