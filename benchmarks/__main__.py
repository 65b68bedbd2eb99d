from cyclopts import App

from benchmarks.fairness import fairness, published_split
from benchmarks.multi_target import multi_target
from benchmarks.ranking import ranking
from benchmarks.scale import scale
from benchmarks.seo import seo

BENCHMARKS = (fairness, multi_target, seo, scale, published_split, ranking)

app = App(name="python -m benchmarks", help="With no command, run every benchmark in turn.")
for benchmark in BENCHMARKS:
    app.command(benchmark)


@app.default
def everything() -> None:
    for benchmark in BENCHMARKS:
        benchmark()


app()
