"""Chooses how sentence-transformers runs a model: its files, its pooling and its prefix."""

import re
from importlib.metadata import PackageNotFoundError, version
from pathlib import PurePosixPath

from classmark.encoder import configs
from classmark.encoder.sources import Files, Source
from classmark.encoder.spec import OWN, POOLINGS, SENTENCE_TRANSFORMERS, Options

# Earlier versions run any code that a model in a folder names.
_LOWEST_VERSION = 6
_DATA = (".json", ".txt", ".model", ".tiktoken", ".jinja", ".safetensors")
_PICKLED_WEIGHTS = re.compile(r"pytorch_model.*\.bin")
_MODULE_FOLDER = re.compile(r"(\w+_)?\d+_\w+")  # Such as 2_Dense or query_0_Transformer.


def is_installed() -> bool:
    try:
        return int(version("sentence-transformers").partition(".")[0]) >= _LOWEST_VERSION
    except PackageNotFoundError:
        return False


def has_weights(source: Source) -> bool:
    return any(name.endswith((".safetensors", ".bin")) for name in _file_names(source))


def choose(source: Source, given: Options) -> tuple[Files, Options]:
    """Fills in what the spec leaves open. Raises ValueError if the model cannot be run rightly."""
    if not is_installed():
        raise ValueError(
            f"it needs a library. Run `pip install 'sentence-transformers>={_LOWEST_VERSION}'`"
        )
    if not has_weights(source):
        raise ValueError("it has no PyTorch weights")
    if "adapter_config.json" in source.names:
        raise ValueError("it is an adapter, whose base cannot be pinned. Merge the two first")
    modules = source.config(configs.MODULES)
    if any(not module["type"].startswith("sentence_transformers.") for module in modules):
        raise ValueError("it needs code of its own, which is never run")
    # Without a list of modules, the library would guess the pooling.
    pooling = given.pooling or (OWN if modules else configs.pooling(source))
    if pooling is None or (pooling == OWN and not modules):
        raise ValueError(configs.UNKNOWN_POOLING)
    if pooling not in POOLINGS:
        raise ValueError(f"it pools by {pooling}, and has no {configs.MODULES} to do that")
    prefix = configs.prefix(source) if given.prefix is None else given.prefix
    return source.pin(_file_names(source)), Options(SENTENCE_TRANSFORMERS, None, pooling, prefix)


def _file_names(source: Source) -> list[str]:
    """Lists the settings, vocabularies and weights of the model and its modules, and no code.

    A folder's hash covers these files in this order, so stored models depend on the list.
    """
    folders = {module["path"] for module in source.config(configs.MODULES)}
    paths = [
        path
        for path in map(PurePosixPath, sorted(source.names))
        if len(path.parts) == 1
        or path.parts[0] in folders
        or _MODULE_FOLDER.fullmatch(path.parts[0])
    ]
    with_safetensors = {path.parent for path in paths if path.suffix == ".safetensors"}
    return [
        str(path)
        for path in paths
        if (path.suffix in _DATA and not path.name.startswith("."))
        or (_PICKLED_WEIGHTS.fullmatch(path.name) and path.parent not in with_safetensors)
    ]
