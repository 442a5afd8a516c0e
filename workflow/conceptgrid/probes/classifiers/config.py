"""The classifiers that a config can name, and their settings."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from conceptgrid.engine.section import Many, Section
from conceptgrid.errors import suggest

NETWORKS = ("attention", "monitor", "dense", "residual", "cnn")
"""These families share networks.py, and trees share forests.py. Any other is its module's name."""

_TRAINING = {
    "batch_size": 5,
    "learning_rate": 1e-3,
    "epochs": 30,
    "patience": 3,
    "dropout": 0.0,
    "output": "linear",
}
_SEARCHED = _TRAINING | {"output": "sigmoid", "learning_rate": (1e-4, 1e-3, 1e-2)}

METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "logistic": ("logistic", {"c": (1e-4, 1e-3, 1e-2, 1e-1, 1.0)}),
    "means": ("means", {}),
    "monitor": (
        "monitor",
        _TRAINING | {"widths": 64, "batch_size": 32, "dropout": 0.2, "output": "sigmoid"},
    ),
    "attention": (
        "attention",
        _TRAINING
        | {"widths": 128, "heads": 4, "batch_size": 32, "dropout": 0.2, "output": "sigmoid"},
    ),
    "original": ("dense", _TRAINING | {"widths": (64, 32, 16)}),
    "original-batch20": ("dense", _TRAINING | {"widths": (64, 32, 16), "batch_size": 20}),
    "wider": ("dense", _TRAINING | {"widths": (1024, 512, 256)}),
    "shallow": ("dense", _TRAINING | {"widths": 64}),
    "deep": ("dense", _TRAINING | {"widths": (512, 256, 128, 64, 32, 16, 8)}),
    "residual": ("residual", _TRAINING | {"widths": (128,) * 5 + (64,) * 5 + (37,) * 3}),
    "cnn": ("cnn", _TRAINING | {"widths": (32, 32, 32, 64, 64, 64, 64, 32)}),
    "original-sigmoid": ("dense", _SEARCHED | {"widths": (64, 32, 16)}),
    "deep-sigmoid": ("dense", _SEARCHED | {"widths": (256, 128, 64, 32, 16, 8)}),
    "tree": ("tree", {"depth": (2, 4, 8, 16), "max_features": "all"}),
    "forest": ("forest", {"trees": 100, "depth": (4, 16), "max_features": ("sqrt", 122)}),
    "paper-forest": ("forest", {"trees": 100, "depth": 4, "max_features": 122}),
}
"""Each method's family and the settings that it takes, with their defaults."""

BASELINES = ("majority", "tfidf", "encoder", "shuffled")

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=60)]
"""Becomes part of a folder's name."""


class Classifier(Section):
    """A method's name, or a named variation of it. A list of values is searched on validation."""

    name: Name
    """What tables call it."""
    method: str
    """The method that it varies. Default: its name."""
    c: Many[PositiveFloat] = (1.0,)
    """Logistic regression's inverse strength of regularisation."""
    widths: Many[PositiveInt] = (1,)
    """The neurons of each hidden layer of a network."""
    heads: PositiveInt = 1
    """How many attention heads pool the text."""
    output: Literal["linear", "sigmoid"] = "sigmoid"
    """With two classes: a linear output fitted to 0 and 1, or a probability."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of hidden neurons dropped in training."""
    batch_size: PositiveInt = 32
    """Texts in a training step."""
    learning_rate: Many[PositiveFloat] = (1e-3,)
    """Adam's step size."""
    epochs: PositiveInt = 30
    """The most passes over the training split."""
    patience: PositiveInt = 3
    """Training stops after this many epochs without a better validation score."""
    trees: PositiveInt = 1
    """Trees in a forest."""
    depth: Many[PositiveInt] = (1,)
    """A tree's greatest depth."""
    max_features: Many[PositiveInt | Literal["sqrt", "all"]] = ("all",)
    """Features tried at each split of a tree."""

    @classmethod
    def expand(cls, given: Any) -> Any:
        if isinstance(given, str):
            given = {"name": given}
        if not isinstance(given, dict):
            return given
        given = {key: value for key, value in given.items() if value is not None}
        method = str(given.get("method", given.get("name", "")))
        if method not in METHODS:
            raise ValueError(
                f"unknown classifier {method!r}. {suggest(method, METHODS)} "
                "A variation with a name of its own needs `method:`."
            )
        return {"name": method, "method": method} | METHODS[method][1] | given

    @model_validator(mode="after")
    def _check(self) -> Self:
        takes = METHODS[self.method][1]
        for key, field in type(self).model_fields.items():
            if key not in {"name", "method", *takes} and getattr(self, key) != field.default:
                raise ValueError(f"{self.method} has no {key!r}. It takes: {', '.join(takes)}.")
        if self.name in BASELINES:
            raise ValueError(f"{self.name!r} is a baseline's name. Choose another.")
        if self.family == "attention" and self.widths[-1] % self.heads:
            raise ValueError(f"{self.heads} heads do not divide the width {self.widths[-1]}.")
        return self

    @property
    def family(self) -> str:
        return METHODS[self.method][0]

    @property
    def reads_pieces(self) -> bool:
        return self.family in ("attention", "monitor")

    @property
    def settings(self) -> dict[str, Any]:
        """All that decides the fitted classifier, as keys that make it again."""
        return self.model_dump(mode="json", include={"method", *METHODS[self.method][1]})


def classifier(method: str, **settings: Any) -> Classifier:
    return Classifier.model_validate({"method": method} | settings)
