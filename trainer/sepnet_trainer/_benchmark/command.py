"""`sepnet benchmark`."""

from pathlib import Path
from typing import Annotated, Literal

import orjson
from cyclopts import Parameter, validators

from sepnet._cli import Names, check_output
from sepnet._errors import InputError
from sepnet._reports import console, print_table
from .._extra import require_training
from .results import saved_results

_POSITIVE = Parameter(validator=validators.Number(gte=1))


def benchmark(
    *datasets: str,
    method: Names = (),
    study: Names = (),
    seeds: Annotated[int, _POSITIVE] = 5,
    epochs: Annotated[int | None, _POSITIVE] = None,
    full: bool = False,
    backbone: str | None = None,
    data_dir: Annotated[Path, Parameter(env_var="SEPNET_DATA")] = Path("datasets"),
    out: Path = Path("benchmark-results"),
    device: Literal["auto", "cpu", "cuda"] = "auto",
    json: bool = False,
) -> None:
    """Train methods under the SEPNet paper's protocol, and report them beside its figures.

    Args:
        datasets: adult, compas, compas-no-leak, default, multi-mnist, multi-fashion,
            multi-fashion-mnist, celeba-easy or celeba-hard. With none, the report is rebuilt.
        method: sepnet, cosmos, phn-ls, phn-epo, pmtl or single-task, all of which run by default.
            Also sepnet-defaults, sepnet-continuous, sepnet-alpha, sepnet-lambda and sepnet-literal.
            For images: cosmos-recipe, single-task-recipe, defaults-no-film, defaults-continuous and
            defaults-no-seo.
        study: ablations, recipes, sensitivity, conflict or correlation.
        seeds: How many times to train each.
        epochs: Default: 50 on tables, and a short schedule on images.
        full: Train on images for as long as the paper does.
        backbone: A timm model for CelebA, in place of EfficientNet-B4.
        data_dir: Where the data sets are, or are downloaded to.
        out: The folder of the runs and the report. A run carries on from its last epoch there.
        device: Where to train.
        json: Print the results as JSON, which `sepnet rank` reads.
    """
    require_training()
    if not datasets and not saved_results(out):
        raise InputError("Name a data set, such as adult. See --help.")
    # These import torch, which is slow.
    from .._run import choose_device
    from .report import REPORT, Runs, hypervolumes, write_report
    from .suite import plan, run_suite

    trials = plan(datasets, method, study, seeds=seeds, epochs=epochs, full=full, backbone=backbone)
    for trial in trials:
        check_output(trial.file_in(out))
    check_output(out / REPORT)
    results = run_suite(trials, data_dir, out, choose_device(device)) or saved_results(out)
    if json:
        print(orjson.dumps({"results": [each.summary() for each in results]}).decode())
    else:
        print_table(console(), *hypervolumes(Runs(results)))
    console(stderr=True).print(f"Wrote {write_report(out)}, on all the runs in its folder.")
