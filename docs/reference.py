"""Build reference.md from the docstrings of the public interface. `make reference` runs this."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from typing_extensions import is_typeddict

PAGE = Path(__file__).with_suffix(".md")
MODULES = "sepnet", "sepnet.ranking", "sepnet.mlflow", "sepnet_trainer"
WIDTH = 100
INTRODUCTION = """\
# Python reference

What does each public name take and return? [Python](python.md) has examples. A module that starts
with `_` is private. `make reference` builds this page from the docstrings, so edit those."""

Function = Callable[..., Any]


def page() -> str:
    """The whole reference, as Markdown."""
    blocks = [INTRODUCTION]
    shown: dict[Function, str] = {}
    for name in MODULES:
        module = import_module(name)
        blocks += [f"## {name}", docstring(module).partition("\n\n")[0]]
        exports = {each: getattr(module, each) for each in module.__all__}
        documents = {name: each for name, each in exports.items() if is_typeddict(each)}
        for title in sorted(exports.keys() - documents, key=lambda each: position(exports[each])):
            exported = exports[title]
            blocks.append(f"### {title}")
            if inspect.isclass(exported):
                blocks += class_blocks(exported, shown)
            else:
                blocks += [signature(title, exported), prose(exported)]
        if documents:
            summaries = (f"- `{name}`: {first_sentence(each)}" for name, each in documents.items())
            blocks += [f"### Typed dictionaries of {name}", "\n".join(summaries)]
    return "\n\n".join(blocks) + "\n"


def position(exported: Any) -> tuple[int, bool, str]:
    """Functions come first and exceptions last. `Client` refers to `Model`, so it follows it."""
    kind = 1 + issubclass(exported, BaseException) if inspect.isclass(exported) else 0
    return kind, exported.__name__ == "Client", exported.__name__


def class_blocks(cls: type, shown: dict[Function, str]) -> Iterator[str]:
    """A class with its fields or its methods. `shown` has the title of each method so far."""
    yield prose(cls)
    if is_dataclass(cls) or issubclass(cls, BaseModel):
        if (base := cls.__mro__[1]) not in (object, BaseModel):
            yield f"It also has the fields of `{base.__name__}`."
        yield "\n".join(fields(cls))
        return
    repeated = []
    for name, method in methods(cls).items():
        title = cls.__name__ if name == "__init__" else f"{cls.__name__}.{name}"
        if method in shown:
            repeated.append(f"- `{title}`: See `{shown[method]}`.")
        else:
            shown[method] = title
            yield from (signature(title, method), prose(method))
    if repeated:
        yield "\n".join(repeated)


def methods(cls: type) -> dict[str, Function]:
    """The public methods that sepnet defines, and the constructor if users are to call it."""
    return {
        name: inspect.unwrap(member)
        for base in reversed(cls.__mro__)
        for name, member in vars(base).items()
        if inspect.isfunction(member) and member.__module__.startswith("sepnet")
        if not name.startswith("_") or (name == "__init__" and member.__doc__)
    }


def fields(cls: type) -> Iterator[str]:
    """A list item for each field, with its default and the docstring below it."""
    declared = cls.model_fields if issubclass(cls, BaseModel) else inspect.signature(cls).parameters
    for node, following in pairwise([*definition(cls).body, None]):
        if isinstance(node, ast.AnnAssign) and (name := ast.unparse(node.target)) in declared:
            default = declared[name].default
            is_required = default is inspect.Parameter.empty
            item = f"- `{name}`" if is_required else f"- `{name}={default!r}`"
            match following:
                case ast.Expr(ast.Constant(str(text))):
                    item += f": {' '.join(text.split())}"
            yield item


def signature(title: str, function: Function) -> str:
    """A code block with the parameters, their defaults and the type that is returned."""
    whole = inspect.signature(function)
    parameters = [
        each.replace(annotation=each.empty)
        for each in whole.parameters.values()
        if each.name != "self"
    ]
    text = title + str(inspect.Signature(parameters))
    for each in parameters:
        if isinstance(each.default, BaseModel):  # its repr lists every field
            text = text.replace(repr(each.default), f"{type(each.default).__name__}()")
    # The source names a type as its author did, and alike in every version of Python.
    returned = ast.unparse(definition(function).returns).strip("'")
    if returned != "None":
        text += f" -> {returned}"
    return f"```text\n{textwrap.fill(text, WIDTH, subsequent_indent='    ')}\n```"


def definition(defined: Any) -> Any:
    """The syntax tree of a class or a function."""
    return ast.parse(textwrap.dedent(inspect.getsource(defined))).body[0]


def docstring(documented: Any) -> str:
    if not documented.__doc__:
        raise ValueError(f"{documented} is public, and needs a docstring.")
    return inspect.cleandoc(documented.__doc__)


def first_sentence(documented: Any) -> str:
    return re.split(r"(?<=\.) ", " ".join(docstring(documented).split()))[0]


def prose(documented: Any) -> str:
    """A docstring as Markdown, in which the section `Args:` becomes a list."""
    text, _, arguments = docstring(documented).partition("Args:\n")
    for entry in re.split(r"\n(?=\S)", textwrap.dedent(arguments)) if arguments else ():
        names, _, meaning = " ".join(entry.split()).partition(": ")
        text += f"- `{names.replace(', ', '`, `')}`: {meaning}\n"
    return text.strip()


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
