from functools import partial
from importlib.util import find_spec
from typing import Literal

from flask.blueprints import BlueprintSetupState
from msgspec import Struct

from geiton import catalog
from geiton.active.selection import STRATEGIES, UNITS
from geiton.engines.base import ENGINES
from geiton.formats.registry import REGISTRY
from geiton.server import ready
from geiton.settings import EngineName, Task
from geiton_service.http.access import may, needs
from geiton_service.http.context import store
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns

blueprint = Blueprint(
    "capabilities", __name__, url_prefix="/v1", description="What this server can do."
)
ENGINE_TITLES: dict[EngineName, str] = {
    "learned": "Learned: accurate and quick",
    "classic": "Classic: named features, as in TiMBL",
    "pretrained": "Pretrained: best with few labels",
}
ENGINE_NEEDS: dict[EngineName, tuple[str, ...]] = {"pretrained": ("torch", "transformers")}
TASK_TITLES: dict[Task, str] = {
    "morphology": "Part of speech and features",
    "upos": "Part of speech alone",
    "entities": "Named entities",
    "xpos": "Tags of your own (XPOS)",
}


class Offering(Struct):
    """A value that a setting may take, and how to show it to a person."""

    name: str
    title: str


class EngineOffering(Offering):
    installed: bool


class StrategyOffering(Offering):
    description: str


class ReadyOffering(Struct, kw_only=True):
    """A model that a `download` job builds from public treebanks."""

    name: str
    language: str | None
    description: str
    licences: tuple[str, ...]
    commercial: bool
    cached: bool
    """Whether it has been built on this machine, so that getting it takes only a moment."""
    on_server: bool
    """Whether the server has a model of this name."""


class Capabilities(Struct, kw_only=True):
    engines: list[EngineOffering]
    tasks: list[Offering]
    strategies: list[StrategyOffering]
    units: list[Offering]
    import_formats: list[Offering]
    export_formats: list[Offering]
    ready_models: list[ReadyOffering]
    demo: Literal["preparing"] | None
    """Set while a first start is training the model `demo`."""


@blueprint.record_once
def _serve_ready_models(setup: BlueprintSetupState) -> None:
    own = setup.app.extensions["geiton.store"]
    own.taggers.provide = partial(ready.provide, own)


@blueprint.get("/capabilities")
@needs("tag", checks_model=True)
@returns(Capabilities)
def get_capabilities() -> Capabilities:
    """List the engines, tasks, strategies, formats and ready models"""
    formats, names = REGISTRY.values(), set(store().models.names())
    return Capabilities(
        engines=[
            EngineOffering(
                name, ENGINE_TITLES.get(name, name), all(map(find_spec, ENGINE_NEEDS.get(name, ())))
            )
            for name in ENGINES
        ],
        tasks=[Offering(*item) for item in TASK_TITLES.items()],
        strategies=[StrategyOffering(n, s.title, s.description) for n, s in STRATEGIES.items()],
        units=[Offering(*item) for item in UNITS.items()],
        import_formats=[Offering(item.name, item.title) for item in formats if item.readable],
        export_formats=[Offering(item.name, item.title) for item in formats if item.writable],
        ready_models=[
            ReadyOffering(
                name=model.name,
                language=model.language,
                description=model.description,
                licences=model.licences,
                commercial=model.commercial,
                cached=model.path is not None,
                on_server=model.name in names and may("tag", model.name),
            )
            for model in catalog.ready_models()
        ],
        demo="preparing" if store().models.demo_preparing() else None,
    )
