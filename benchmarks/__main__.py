from cyclopts import App

# Each loads only when it runs, so that a process which measures memory holds nothing else.
BENCHMARKS = (
    "fairness:fairness",
    "fairness:published_split",
    "true_fronts:true_fronts",
    "multi_target:multi_target",
    "capacity:capacity",
    "deferral:deferral",
    "review:review",
    "text.quality:routing",
    "logs.hidden:hidden_outcomes",
    "logs.hillstrom:hillstrom",
    "logs.gateway:gateway",
    "text.quality:intents",
    "text.speed:text_speed",
    "compute.savings:compute",
    "live.overload:overload",
    "live.pacing:pacing",
    "seo:seo",
    "seo:seo_on_decisions",
    "lightness:lightness",
    "scale:scale",
    "choosing:cold_front",
    "choosing:confidence",
    "limits:limits",
    "limits:selected_limits",
    "end_to_end:end_to_end",
    "end_to_end:small_table",
    "drift:drift",
    "serving.suite:serving",
    "serving.suite:monitoring",
    "serving.suite:images",
    "serving.suite:beside_fronts",
    "serving.endurance:endurance",
    "serving.suite:soak",
    "bulk:bulk",
    "ranking:ranking",
)
COMMANDS = {each.partition(":")[2].replace("_", "-"): f"benchmarks.{each}" for each in BENCHMARKS}

app = App(
    name="python -m benchmarks",
    help="With no command, run every benchmark in turn.",
    result_action="return_value",
)
for name, function in COMMANDS.items():
    app.command(function, name=name)


@app.default
def everything() -> None:
    for name in COMMANDS:
        app([name])


if __name__ == "__main__":
    app()
