"""The options that choose a clustering."""

from typing import Annotated

import typer

StudyName = Annotated[str | None, typer.Option(help="The config's `study`.")]
ModelName = Annotated[str | None, typer.Option(help="A model's name in the config.")]
TaskName = Annotated[str | None, typer.Option(help="The task whose words were clustered.")]
Variant = Annotated[str | None, typer.Option(help="base, tuned or untrained.")]
Pooling = Annotated[str | None, typer.Option(help="mean, first or last.")]
Site = Annotated[str | None, typer.Option(help="residual, attention, mlp or before_final_norm.")]
AlgorithmName = Annotated[
    str | None, typer.Option(help="kmeans, ward, leaders, sae, or a variation's name.")
]
Clusters = Annotated[int | None, typer.Option(metavar="K", help="The number of concepts.")]
Seed = Annotated[int | None, typer.Option(help="The clustering's seed.")]
RemoteCode = Annotated[
    bool, typer.Option("--remote-code", help="Let the model run code of its own.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
