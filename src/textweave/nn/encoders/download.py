"""Resolves an encoder's name to a local directory, downloading from the Hugging Face hub."""

from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError, RevisionNotFoundError

from textweave.nn.encoders.sentence_config import SentenceConfig
from textweave.runtime.errors import TextweaveError

_CONFIG_PATTERNS = ["*.json", "*.txt", "*.model"]
_WEIGHT_PATTERNS = ["model*.safetensors", "pytorch_model*.bin"]  # In order of preference
_IGNORED_PATTERNS = ["onnx/*", "openvino/*", "coreml/*"]


def resolve_directory(name: str) -> Path:
    """`name` is a directory, a hub name, or `NAME@REVISION`."""
    path = Path(name).expanduser()
    if path.is_dir():
        return path
    if path.is_absolute() or name.startswith(".") or path.exists():
        raise TextweaveError(f"There is no encoder directory {name}.")
    repository, separator, revision = name.partition("@")
    if separator and not revision:
        raise TextweaveError(f"The encoder {name} has an empty revision; write NAME@REVISION.")
    try:
        return _download_snapshot(repository, revision or None)
    except RevisionNotFoundError:
        raise TextweaveError(f"The encoder {repository} has no revision {revision}.") from None
    except HFValidationError, RepositoryNotFoundError:
        raise TextweaveError(
            f"{name} is neither a directory nor a public model on the Hugging Face hub."
        ) from None
    except OSError:
        raise TextweaveError(
            f"The encoder {name} could not be downloaded. Check its name, any revision and the "
            "network, or give a directory that contains it."
        ) from None


def _download_snapshot(repository: str, revision: str | None) -> Path:
    def download_files(patterns: list[str]) -> Path:
        return Path(
            snapshot_download(
                repository,
                revision=revision,
                allow_patterns=patterns,
                ignore_patterns=_IGNORED_PATTERNS,
            )
        )

    root = download_files(_CONFIG_PATTERNS)
    for directory in SentenceConfig.read(root).get_weight_directories():
        for pattern in _WEIGHT_PATTERNS:
            download_files([(directory.relative_to(root) / pattern).as_posix()])
            if any(directory.glob(pattern)):
                break
    return root
