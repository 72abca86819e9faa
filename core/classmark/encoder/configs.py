"""Reads what a model's files say about it, in the layout that sentence-transformers saves."""

from contextlib import suppress

from classmark.encoder.sources import HUB_NAME, HubModel, Source
from classmark.encoder.spec import CLS, MEAN
from classmark.errors import UnavailableError

MODEL, MODULES, POOLING = "config.json", "modules.json", "1_Pooling/config.json"
UNKNOWN_POOLING = (
    "its files do not say how its tokens are pooled. Look that up in its model card, "
    "and add ?pooling=mean or ?pooling=cls to its name"
)

_PROMPTS = "config_sentence_transformers.json"
_MODES = {"mean_tokens": MEAN, "cls_token": CLS}
_HARMLESS_MODULES = ("Transformer", "Pooling", "Normalize", "Dropout")


def pooling(source: Source) -> str | None:
    """Returns the pooling mode, such as "mean" or "cls+max_tokens", or None if no file says."""
    config = source.config(_pooling_file(source))
    flags = [key for key, on in config.items() if key.startswith("pooling_mode_") and on]
    modes = [flag.removeprefix("pooling_mode_") for flag in flags] or config.get("pooling_mode")
    modes = [modes] if isinstance(modes, str) else modes or []
    return "+".join(_MODES.get(mode, mode) for mode in modes) or None


def pools_the_prefix(source: Source) -> bool:
    return bool(source.config(_pooling_file(source)).get("include_prompt", True))


def extra_modules(source: Source) -> list[str]:
    """Returns the modules that change a vector's direction, other than the pooling."""
    names = (module["type"].rpartition(".")[2] for module in source.config(MODULES))
    return [name for name in names if name not in _HARMLESS_MODULES]


def prefix(source: Source) -> str:
    """Returns the prompt that the model wants before a text that is to be classified."""
    config = source.config(_PROMPTS)
    prompts = {name.lower(): text for name, text in (config.get("prompts") or {}).items()}
    names = ["classification", (config.get("default_prompt_name") or "").lower()]
    # If documents get a prompt too, the model never saw a bare text. If only queries do, theirs
    # is an instruction to search.
    if prompts.get("document") or prompts.get("passage"):
        names.append("query")
    return next((str(prompts[name]) for name in names if prompts.get(name)), "")


def original(source: Source) -> Source | None:
    """Returns the hub model that an ONNX export was made from, if it names one that is there."""
    name = str(source.config(MODEL).get("_name_or_path", ""))
    if HUB_NAME.fullmatch(name):
        with suppress(UnavailableError):
            return HubModel(name)
    return None


def _pooling_file(source: Source) -> str:
    for module in source.config(MODULES):
        if module["type"].endswith(".Pooling"):
            return f"{module['path']}/config.json"
    return POOLING
